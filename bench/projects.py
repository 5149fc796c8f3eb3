"""Equal projects for mcpy, CMake and Meson."""

import random
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

STANDARD_HEADERS = "#include <map>\n#include <string>\n#include <vector>\n"
_HEADER_COUNT, _INCLUDED = 200, 20
_MODULE = """module;
#include <cstdint>
export module NAME;
IMPORTS
export template <class T> struct NAME_pair {
    T first, second;
    T at(int n) const { return n % 2 ? second : first; }
};
export int NAME(int n) {
    const NAME_pair<std::int32_t> weights{1, 2};
    return n ? weights.at(n)CALLS : 0;
}
"""


@dataclass
class Tree:
    """A program, src/main.*, over one static library for each directory under src/."""

    root: Path
    cuda: bool = False
    # Whether mcpy has each library as a package. CMake and Meson always list files, as that is their fastest.
    packages: bool = False
    # Whether those packages are the members of a workspace.
    workspace: bool = False
    modules: bool = False
    libraries: dict[str, list[str]] = field(default_factory=dict)
    main: str = "src/main.cpp"

    def write(self, name, text):
        path = self.root / name
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def add_source(self, library, text=None, extension="cpp"):
        sources = self.libraries.setdefault(library, [])
        name = f"{library}_{len(sources)}"
        sources.append(f"src/{library}/{name}.{extension}")
        headers = random.Random(name).sample(range(_HEADER_COUNT), _INCLUDED)
        includes = STANDARD_HEADERS + "".join(f'#include "h{number}.h"\n' for number in headers)
        self.write(sources[-1], includes + (text or "int NAME() { return 1; }\n").replace("NAME", name))

    def describe(self, tool):
        """Write the build description that `tool` reads."""
        writers = {
            "mcpy": self._for_mcpy,
            "baseline": self._for_mcpy,
            "cmake": self._for_cmake,
            "meson": self._for_meson,
        }
        writers[tool]()

    def _stacked(self):
        """Each library, and the one whose modules it imports."""
        return zip(self.libraries, ["", *self.libraries] if self.modules else repeat(""), strict=False)

    def _for_mcpy(self):
        lines = ['[package]\nname = "bench"']
        if self.modules:
            lines.append('standard = "c++20"')
        if self.cuda:
            lines.append('[build]\naccel = "cuda+sm_80"')
        lines.append(f'[targets.bench]\nkind = "bin"\nsources = ["{self.main}"]')
        if self.packages:
            if self.workspace:
                lines.append('[workspace]\nmembers = ["src/*"]')
            else:
                lines.append("defines = [\n" + "".join(f'    "SETTING_{n}",\n' for n in range(2000)) + "]")
            lines += ["[dependencies]", *(f'{name} = {{ path = "src/{name}" }}' for name in self.libraries)]
            build = '[build]\nsources = ["*.cpp"]\ninclude_dirs = ["../../include"]\n'
            for name in self.libraries:
                self.write(f"src/{name}/mcpy.toml", f'[package]\nname = "{name}"\n{build}')
        else:
            for name, below in self._stacked():
                lines.append(f'[targets.{name}]\nkind = "lib"\nsources = ["src/{name}/*"]')
                lines += [f'public.deps = ["{below}"]'] if below else []
        self.write("mcpy.toml", "\n".join(lines))

    def _for_cmake(self):
        lines = ["cmake_minimum_required(VERSION 3.28)", "set(CMAKE_CUDA_ARCHITECTURES 80-real)"]
        languages = "CXX CUDA" if self.cuda else "C" if self.main.endswith(".c") else "CXX"
        lines += [f"project(bench {languages})", "include_directories(include)"]
        lines += [
            f"set(CMAKE_{lang}_STANDARD 17)\nset(CMAKE_{lang}_EXTENSIONS OFF)" for lang in ("CXX", "CUDA")
        ]
        lines += ["set(CMAKE_CXX_STANDARD 20)"] if self.modules else []
        for name, below in self._stacked():
            kind = "PUBLIC FILE_SET CXX_MODULES FILES" if self.modules else "PRIVATE"
            lines += [
                f"add_library({name} STATIC)",
                f"target_sources({name} {kind} {' '.join(self.libraries[name])})",
            ]
            lines += [f"target_link_libraries({name} PUBLIC {below})"] if below else []
        lines += [
            f"add_executable(bench {self.main})",
            f"target_link_libraries(bench {' '.join(self.libraries)})",
        ]
        self.write("CMakeLists.txt", "\n".join(lines))

    def _for_meson(self):
        languages = ["cpp", "cuda"] if self.cuda else ["cpp"]
        lines = [f"project('bench', {languages}, default_options: ['cpp_std=c++17', 'warning_level=0'])"]
        if self.cuda:
            lines.append("add_project_arguments('-gencode=arch=compute_80,code=sm_80', language: 'cuda')")
        lines += [
            f"{name} = static_library('{name}', {files}, include_directories: 'include', pic: false)"
            for name, files in self.libraries.items()
        ]
        lines.append(f"executable('bench', '{self.main}', link_with: [{', '.join(self.libraries)}])")
        self.write("meson.build", "\n".join(lines))


def large(root, sources, targets, **options):
    tree = Tree(root, **options)
    tree.write(tree.main, "int main() {}\n")
    for number in range(_HEADER_COUNT):
        tree.write(f"include/h{number}.h", f"#pragma once\nint declared_{number}();\n")
    for number in range(sources):
        tree.add_source(f"part{number % targets}")
    return tree


def layered(root, layers=10, width=20):
    """A library of modules for each layer. A module imports three from the layer below."""
    tree = Tree(root, modules=True)
    for layer in range(layers):
        for number in range(width):
            name = f"m{layer}_{number}"
            below = [f"m{layer - 1}_{(number + step) % width}" for step in (0, 1, 7)] if layer else []
            imports = "".join(f"import {each};\n" for each in below)
            calls = "".join(f" + {each}(n - 1)" for each in below)
            tree.libraries.setdefault(f"part{layer}", []).append(path := f"src/part{layer}/{name}.cppm")
            tree.write(
                path, _MODULE.replace("NAME", name).replace("IMPORTS", imports).replace("CALLS", calls)
            )
    top = [f"m{layers - 1}_{number}" for number in range(width)]
    imports = "".join(f"import {each};\n" for each in top)
    tree.write(tree.main, f"{imports}int main() {{ return {' + '.join(f'{each}(1)' for each in top)}; }}\n")
    return tree


def hello(root):
    tree = Tree(root, cuda=True, main="src/main.cu")
    tree.write("include/empty.h", "")
    tree.write(tree.main, "__global__ void kernel() {}\nint main() { kernel<<<1, 1>>>(); }\n")
    return tree


def mixed(root):
    """Twenty-four C++ sources, three small kernels and a slow one, which sorts last."""
    tree = large(root, 24, 3, cuda=True)
    for _ in range(3):
        tree.add_source("part2", "__global__ void NAME(int* out) { *out = 1; }\n", "cu")
    slow = "#include <cub/device/device_scan.cuh>\n"
    slow += "void NAME(int* p, size_t n) { cub::DeviceScan::InclusiveSum(p, n, p, p, 9); }\n"
    tree.add_source("part2", slow, "cu")
    return tree


def thrust(root):
    """Two sources that each sort with Thrust."""
    tree = large(root, 0, 0, cuda=True)
    text = "#include <thrust/device_vector.h>\n#include <thrust/sort.h>\n"
    text += "void NAME(thrust::device_vector<TYPE>& v) { thrust::sort(v.begin(), v.end()); }\n"
    for element in ("int", "float"):
        tree.add_source("part0", text.replace("TYPE", element), "cu")
    return tree
