"""The random-edit test for modules: they are renamed, moved and rewired, in the members of a workspace."""

import pytest
from editing import Editor, follow
from harness import MODULES, output

# Each may import from itself and from those before it.
MEMBERS = ("low", "high", "app")
DIALECTS = ("", "", "-fno-rtti", "-std=c++23", "-pthread")
EDITS = """change change body body touch rename move swap rewire rewire add delete header hide dialect
profile lose damage kill fail build_part"""


class ModuleEditor(Editor):
    def __init__(self, project, seed):
        super().__init__(project, seed, {"profile": "--profile=dev"})
        # In an order in which each imports only earlier ones.
        self.modules, self.made, self.written = [], 0, {}
        self.dialects = dict.fromkeys(MEMBERS, "")
        self.headers = {"late": 1}
        for member in ("low", "low", "low", "high", "high", "app"):
            self.add(member)

    def fresh(self, stem):
        self.made += 1
        return f"{stem}{self.made}"

    def files(self):
        files = {"mcpy.toml": f'[workspace]\nmembers = {list(MEMBERS)}\npackage.standard = "c++20"\n'}
        files |= {f"{place}/shared.h": f"#define SHARED {n}\n" for place, n in self.headers.items()}
        for number, member in enumerate(MEMBERS):
            deps = "".join(f'{member} = {{ path = "../{member}" }}\n' for member in MEMBERS[:number])
            files[f"{member}/mcpy.toml"] = (
                f'[package]\nname = "{member}"\n[dependencies]\n{deps}[build]\ncc.modules = true\n'
                f'include_dirs = ["../early", "../late"]\ncxxflags = {self.dialects[member].split()}\n'
            )
            files[f"{member}/src/keep.cpp"] = ""
        for module in self.modules:
            imports = "".join(f"import {other['name']};\n" for other in module["imports"])
            terms = "".join(f" + {other['symbol']}" for other in module["imports"])
            files[f"{module['member']}/src/{module['file']}"] = (
                f'module;\n#include "shared.h"\nexport module {module["name"]};\n{imports}'
                f"export constexpr int {module['symbol']} = {module['value']} + SHARED{terms};\n"
                f"export int {module['symbol']}_body() {{\n    return {module['body']};\n}}\n"
            )
        imports = "".join(f"import {module['name']};\n" for module in self.modules)
        terms = "".join(f" + {module['symbol']} + {module['symbol']}_body()" for module in self.modules)
        files["app/src/main.cpp"] = f'#include <stdio.h>\n{imports}int main() {{ printf("%d", 0{terms}); }}\n'
        return files

    def expected(self):
        values, shared = {}, self.headers.get("early", self.headers["late"])
        for module in self.modules:
            values[module["symbol"]] = (
                module["value"] + shared + sum(values[o["symbol"]] for o in module["imports"])
            )
        return sum(values.values()) + sum(module["body"] for module in self.modules)

    def save(self):
        """Write what differs, and drop the imports that the order no longer allows."""
        self.modules.sort(key=lambda each: MEMBERS.index(each["member"]))
        for number, module in enumerate(self.modules):
            module["imports"] = [o for o in module["imports"] if any(o is m for m in self.modules[:number])]
        files = self.files()
        for name in self.written.keys() - files.keys():
            (self.project.root / name).unlink()
        for name in (name for name, text in files.items() if self.written.get(name) != text):
            self.project.write({name: files[name]})
            if self.random.random() < 0.25:
                self.project.backdate(name)
        self.written = files

    def alter(self, **changes):
        self.random.choice(self.modules).update(changes)
        self.save()

    def some(self):
        return [module for module in self.modules if self.random.random() < 0.5]

    def add(self, member=None):
        member, name = member or self.random.choice(MEMBERS), self.fresh("m")
        fields = {"name": name, "symbol": name, "file": f"{name}.cppm", "value": 1, "body": 1}
        self.modules.append({**fields, "member": member, "imports": self.some()})
        self.save()

    def delete(self):
        if self.modules[4:]:
            del self.modules[self.random.randrange(len(self.modules))]
            self.save()

    def change(self):
        self.alter(value=self.random.randrange(9))

    def body(self):
        self.alter(body=self.random.randrange(99))

    def touch(self):
        (self.project.root / self.random.choice(sorted(self.written))).touch()

    def rename(self):
        self.alter(name=self.fresh("named.m"))

    def move(self):
        file = self.fresh("file") + self.random.choice([".cppm", ".ixx", ".cpp"])
        self.alter(file=file, member=self.random.choice(MEMBERS))

    def swap(self):
        """Two modules trade their files, or their names."""
        one, other = self.random.sample(self.modules, 2)
        for key in self.random.choice([("file", "member"), ("name",)]):
            one[key], other[key] = other[key], one[key]
        self.save()

    def rewire(self):
        self.random.shuffle(self.modules)
        for each in self.some():
            each["imports"] = self.some()
        self.save()

    def header(self):
        self.headers[self.random.choice(sorted(self.headers))] = self.random.randrange(9)
        self.save()

    def hide(self):
        if self.headers.pop("early", None) is None:
            self.headers["early"] = self.random.randrange(9)
        self.save()

    def dialect(self):
        self.dialects[self.random.choice(MEMBERS)] = self.random.choice(DIALECTS)
        self.save()

    def profile(self):
        self.flags["profile"] = "--profile=" + self.random.choice(["dev", "release"])

    def fail(self):
        self.change()
        text = self.random.choice(["import absent;", "broken", "export module self;\nimport self;"])
        broken = self.project.root / self.random.choice(MEMBERS) / "src/broken.cppm"
        broken.write_text(text)
        self.project.mcpy("build", "-k", *self.flags.values(), status=1)
        broken.unlink()

    def build_part(self):
        self.change()
        self.project.build("-p", self.random.choice(MEMBERS), *self.flags.values())

    def built(self):
        files = super().built()
        (program,) = [path for path in files if path.match("bin/app")]
        assert output(program) == str(self.expected())
        return files


@MODULES
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_incremental_builds_of_modules_equal_clean_ones(project, gcc15, compiler):
    project.env["CXX"] = gcc15 if compiler == "gcc" else "clang++-19"
    follow(ModuleEditor(project, len(compiler)), EDITS)
