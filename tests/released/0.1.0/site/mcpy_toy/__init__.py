"""A third party's pack, written for the release. Its language is C, and its compiler runs `cc`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

from mcpy.api import ArgFile, Code, Error, File, Launch, Output, Pack, Recipe, Settings

MARK = 'static const char toy_mark[] __attribute__((section(".toy"), used)) = TOY_ARCHS;\n'


@dataclass(frozen=True)
class Options:
    checked: bool = False
    level: int = 0
    label: str = ""
    mode: Literal["slow", "quick"] = "slow"
    flags: tuple[str, ...] = ()
    per_arch: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class Toy(Pack):
    api = 1
    name = backend = toolkit = "toy"
    extensions = (".toy",)
    headers = (".toyh",)
    Options = Options
    offers = ("runtime", "extras")
    implied_offers = ("runtime",)
    crosses = False
    templates = (Path(__file__).parent / "template",)
    programs: ClassVar = {"toydump": "extras"}
    cards: ClassVar = {"toybox": "t3", "toyold": "t0"}
    codes: ClassVar = {"toy-arch": "It is `t` and a number.", "toy-lint": "Lint.", "toy-advice": "Advice."}

    def recipe(self, version, part):
        return Recipe("wheels", [f"toy-{part or 'compiler'}=={version}.*"], root="toy")

    def probe(self, ctx):
        tool = ctx.need_tool("TOYCC", "toycc", help='pin toy = "1.0" under [toolkits]')
        self.version = ctx.run([tool, "--toy-version"]).stdout.strip()
        self.include = str(ctx.toolkit / "include") if ctx.toolkit else ""
        ctx.provide("toycc", replace(tool, family="toy", version=self.version))
        ctx.provide("toysh", ctx.find_tool("TOYSH", "no-such-shell", "sh"))
        ctx.fact("toy.driver", ctx.env("TOY_DRIVER", "5.0"))
        ctx.device("Toy Card", "t2")
        ctx.installation(Path(tool.path).parents[1], "it has toycc", chosen=True)
        ctx.advise("toy-advice", "this is only a toy", help="use a real compiler")

    def complete(self, ctx, backend, devices):
        if backend.bare:
            return replace(backend, archs=tuple(device.arch for device in devices), floor="t1")
        for arch in backend.archs:
            self.rank(arch)
        return backend

    def architectures(self, backend):
        return (*filter(None, [backend.floor]), *backend.archs)

    def rank(self, arch):
        if arch[0] != "t" or not arch[1:].isdecimal():
            raise Error("toy-arch", f"`{arch}` is no toy architecture", help="write t1")
        return int(arch[1:])

    def cannot_run(self, ctx, archs, device):
        return None if min(map(self.rank, archs)) <= self.rank(device.arch) else "the toy is too old"

    def review(self, ctx, backend):
        ctx.floor("toy.driver", ctx.facts.get("app.driver", "1"), why=f"for {backend.name}")

    def offer(self, ctx, name):
        if name == "runtime":
            return Settings(defines=("TOY_RUNTIME=1",), system_include_dirs=(self.include,))
        return Settings(include_dirs=(str(ctx.toolkit_part("extras") / "include"),))

    def compile(self, ctx, unit):
        tool, options, settings = ctx.tool("toycc"), unit.options, unit.settings
        ctx.symlink(ctx.scratch / "linked.h", ctx.write(ctx.scratch / "mark.h", MARK))
        said = f"{options.checked} {options.level} {options.label} {options.mode} {unit.profile.name}"
        words = ["-x", "c", f"-std={unit.c_standard}", *["-fPIC"] * unit.pic, *options.flags]
        words += [flag for arch in unit.archs for flag in options.per_arch.get(arch, ())]
        words += [f'-DTOY_OPTIONS="{said}"', f'-DTOY_ARCHS="{" ".join(unit.archs)}"']
        words += [f"-D{define}" for define in settings.defines]
        words += [f"-I{path}" for path in (*settings.include_dirs, *settings.system_include_dirs)]
        words += ["-include", File(ctx.scratch / "linked.h")]
        # Only the scan sees what a source includes under TOY_SCAN.
        scan = [tool, *words, "-DTOY_SCAN", "-M", "-MT", unit.object, unit.source]
        ctx.compile(
            unit,
            [tool, *words, "-MD", "-MF", unit.depfile, "-c", unit.source, "-o", unit.object],
            scans=[scan],
            memory=1 << 20,
            launchers={"ccache": Launch(headers=[tool, *words, "-M"]), "sccache": Launch(refusal="a toy")},
        )
        stem = Path(unit.sources[0]).stem
        if ctx.wants_kernels:
            rows = json.dumps([{"kernel": stem, "arch": arch, "registers": 7} for arch in unit.archs])
            report = Output(unit.dir / f"{stem}.kernels.json")
            ctx.action(role="artifact", command=["cp", File(ctx.write(f"{stem}.json", rows)), report])
        lint = 'sed -n "s|^// say: ||p" "$@"; ! grep -q "^// fail" "$@"'
        ctx.action(
            role="check",
            name=f"lint {stem}",
            command=[ctx.tool("toysh"), "-c", lint, "lint", *map(File, unit.sources)],
            fails_on=["toy warning"],
        )

    def link(self, ctx, link):
        if link.kind == "interface":
            return replace(link, settings=link.settings + Settings(ldflags=("-Wl,--defsym=toy_user=1",)))
        if link.kind == "lib":
            return link
        host, _ = ctx.borrow("cc")
        count = sum(len(unit.sources) for unit in link.units if unit.rule == self.name)
        libraries = " ".join(Path(library.path).name for library in link.libraries if "core" in library.path)
        text = f'const char* toy_linked = "{host.name} {count} {libraries} {" ".join(sorted(link.offers))}";'
        source, made = ctx.write(ctx.scratch / f"{link.target}.c", text), link.dir / "linked.o"
        command = [ctx.tool("toycc"), ArgFile(["-fPIC", "-c"]), File(source), "-o", Output(made)]
        ctx.action(role="artifact", command=command)
        settings = link.settings + Settings(ldflags=("-Wl,--defsym=toy_flag=1",))
        return replace(link, objects=(*link.objects, str(made)), settings=settings)

    def read(self, sections):
        marks = sections[".toy"].read().split(b"\0") if ".toy" in sections else []
        for number, mark in enumerate(filter(None, marks)):
            yield from (Code(arch, "machine", len(arch), number) for arch in mark.decode().split())

    def suits(self, code, arch):
        return self.rank(code.arch) <= self.rank(arch)

    def cmake_defines(self, ctx, archs):
        return {"TOY_ARCHS": " ".join(archs)}
