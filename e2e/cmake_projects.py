"""Random CMake projects. Each source prints all that its flags, its defines and its headers did to it."""

import random

MACROS = ("A", "B", "C")
FLAGS = (
    "-O1",
    "-O2",
    "-funsigned-char",
    "-fsigned-char",
    "-ffast-math",
    "-fno-finite-math-only",
    "-UA",
    "-DB=9",
)
PATTERNS = ("OK", "^says", "says.*done", "[0-9]+ ok\\\\d", "OK$", "done.$", "a{2}", "(no|OK)", "[\\\\w]")
# This macro is a number whose digits show what a source was compiled with.
PROBE = """
#include <which.h>
#define TEXT(x) #x
#define VALUE(x) TEXT(x)
#ifdef NDEBUG
#define ASSERTS "-"
#else
#define ASSERTS "+"
#endif
#define SEEN VALUE(A) VALUE(B) VALUE(C) VALUE(WHICH) VALUE(FORCED) VALUE(MADE) ASSERTS \\
    VALUE(__OPTIMIZE__) VALUE(__CHAR_UNSIGNED__) VALUE(__FINITE_MATH_ONLY__) \\
    VALUE(__STDC_VERSION__) VALUE(__cplusplus)
#include <stdio.h>
#include <stdlib.h>
#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif
#define SHOWN LINKAGE __attribute__((visibility("default")))
"""
# A test's program prints its first argument, and ends as its second says.
JUDGED = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
    if (count < 3) return 0;
    printf("says %s\\n%s\\ndone\\n", words[1], getenv("V") ? getenv("V") : "");
    fflush(stdout);
    if (atoi(words[2]) < 0) abort();
    return atoi(words[2]);
}
"""


class RandomProject:
    def __init__(self, seed, *, with_device=False):
        self._random, self._with_device = random.Random(seed), with_device
        self.files = {f"{folder}/which.h": f"#define WHICH {folder}" for folder in ("one", "two", "base")}
        self.files |= {
            "base/probe.h": PROBE,
            "forced.h": "#define FORCED f",
            "made.h.in": "#define MADE @MADE@",
            "judged.c": JUDGED,
        }
        self._lines = [
            "cmake_minimum_required(VERSION 3.23)",
            f"project(shop VERSION 1.2.3 LANGUAGES C CXX{' CUDA' * with_device})",
        ]
        self._linkable, self._objects = [], []
        self._settings()
        for number in range(self._random.randint(2, 4)):
            self._library(f"lib{number}")
        for number in range(self._random.randint(1, 3)):
            self._program(f"program{number}")
        self._tests()
        self._data()
        self.files["CMakeLists.txt"] = "\n".join(self._lines) + "\n"

    def _maybe(self, chance, *lines):
        self._lines += [self._random.choice(lines)] if self._random.random() < chance else []

    def _define(self):
        define = f"{self._random.choice(MACROS)}={self._random.randint(1, 3)}"
        return self._random.choice(
            [define] * 4 + [f"$<$<CONFIG:Debug>:{define}>", f"$<$<COMPILE_LANGUAGE:CXX>:{define}>"]
        )

    def _flag(self):
        return f"$<$<COMPILE_LANGUAGE:C,CXX>:{self._random.choice(FLAGS)}>"

    def _settings(self):
        self._lines += [
            "set(CMAKE_POSITION_INDEPENDENT_CODE ON)",
            "enable_testing()",
            "set(MADE m)",
            "configure_file(made.h.in made.h)",
        ]
        self._maybe(0.3, *(f'set(CMAKE_C_FLAGS "${{CMAKE_C_FLAGS}} {flag}")' for flag in FLAGS))
        self._maybe(0.2, 'set(CMAKE_CXX_FLAGS_RELEASE "-O2")', 'set(CMAKE_C_FLAGS_RELEASE "")')
        self._maybe(0.3, "set(CMAKE_C_STANDARD 99)", "set(CMAKE_CXX_STANDARD 20)")
        self._maybe(0.2, f"add_compile_options({self._flag()})", f"add_compile_definitions({self._define()})")

    def _source(self, name, text):
        path = f"src/{name}.{self._random.choice(['c', 'c', 'cpp'])}"
        self.files[path] = f'#include "../base/probe.h"\n{text}\n'
        self._maybe(
            0.15,
            f"set_source_files_properties({path} PROPERTIES COMPILE_DEFINITIONS C=7)",
            f"set_source_files_properties({path} PROPERTIES COMPILE_OPTIONS -O0)",
        )
        return path

    def _target(self, command, name, function, scopes):
        """Add a target whose `function` calls into what it links."""
        pick = self._random
        linked = pick.sample(self._linkable, pick.randint(0, min(2, len(self._linkable))))
        objects = [self._objects.pop()] if self._objects and "OBJECT" not in command else []
        declarations = "".join(f"LINKAGE void {other}(void);\n" for other in (*linked, *objects))
        calls = "".join(f"{other}(); " for other in (*linked, *objects))
        sources = [self._source(name, f'{declarations}{function} {{ puts("{name} " SEEN); {calls}}}')]
        sources += [self._source(f"{name}_more", f"int {name}_unmarked(void) {{ return 1; }}")]
        sources += [f"$<TARGET_OBJECTS:{other}>" for other in objects]
        if self._with_device and pick.random() < 0.6:
            self.files[f"src/{name}.cu"] = f"__global__ void {name}_kernel(int* out) {{ *out = 1; }}"
            sources.append(f"src/{name}.cu")
        self._lines.append(command.format(name, " ".join(sources)))
        archs = pick.choice(["80", "80-real;90-virtual", "90-real"])
        self._maybe(self._with_device, f'set_property(TARGET {name} PROPERTY CUDA_ARCHITECTURES "{archs}")')
        for other in linked:
            self._lines.append(f"target_link_libraries({name} {pick.choice(scopes[:2])} {other})")
        for folder in pick.sample(["one", "two"], pick.randint(0, 2)):
            self._lines.append(f"target_include_directories({name} {pick.choice(scopes)} {folder})")
        self._lines.append(f"target_include_directories({name} PRIVATE base)")
        self._maybe(0.6, f"target_compile_definitions({name} {pick.choice(scopes)} {self._define()})")
        self._maybe(
            0.5, f"target_compile_options({name} {pick.choice(scopes)} {self._flag()} {self._flag()})"
        )
        self._maybe(
            0.25,
            f"target_precompile_headers({name} PRIVATE forced.h)",
            f"target_precompile_headers({name} PRIVATE <stdio.h> ${{CMAKE_BINARY_DIR}}/made.h)",
        )
        self._maybe(0.2, f"set_property(TARGET {name} PROPERTY C_VISIBILITY_PRESET hidden)")
        return linked

    def _library(self, name):
        kind = self._random.choice(["STATIC", "STATIC", "SHARED", "SHARED", "OBJECT"])
        linkable, self._linkable = self._linkable, [] if kind == "OBJECT" else self._linkable
        self._target(
            f"add_library({{}} {kind} {{}})",
            name,
            f"SHOWN void {name}(void)",
            ("PRIVATE", "PUBLIC", "INTERFACE"),
        )
        self._linkable = linkable
        (self._objects if kind == "OBJECT" else self._linkable).append(name)
        if kind != "OBJECT":
            self._maybe(0.3, f"set_property(TARGET {name} PROPERTY OUTPUT_NAME other{name})")
            versions = (
                "SOVERSION 2",
                "VERSION 1.2.3",
                "VERSION 1.2.3 SOVERSION 1",
                "VERSION 1.2.3 SOVERSION 1.2",
            )
            self._maybe(0.7, *(f"set_target_properties({name} PROPERTIES {text})" for text in versions))
            self._maybe(0.8, f"install(TARGETS {name})")

    def _program(self, name):
        self._target("add_executable({} {})", name, "int main(void)", ("PRIVATE",))
        self._maybe(0.2, f"set_property(TARGET {name} PROPERTY OUTPUT_NAME the-{name})")
        self._maybe(0.5, f"install(TARGETS {name})", f"install(TARGETS {name} DESTINATION libexec/shop)")
        self._maybe(0.5, f"add_test(NAME runs-{name} COMMAND {name})")

    def _tests(self):
        pick = self._random
        self._lines.append("add_executable(judged judged.c)")
        for number in range(pick.randint(3, 6)):
            said, status = (
                pick.choice(["OK", "aa", "a{2}", "12 okd", "w"]),
                pick.choice([0, 0, 0, 1, 2, 77, -1]),
            )
            self._lines.append(f'add_test(NAME test{number} COMMAND judged "{said}" {status})')
            properties = [
                f'{kind}_REGULAR_EXPRESSION "{pick.choice(PATTERNS)}"'
                for kind in ("PASS", "PASS", "FAIL", "SKIP")
            ]
            properties += ["WILL_FAIL ON", "SKIP_RETURN_CODE 2", "ENVIRONMENT V=OK"]
            properties += (
                ["FIXTURES_SETUP ready"] * 2 if number == 0 else ["FIXTURES_REQUIRED ready", "DEPENDS test0"]
            )
            for text in pick.sample(properties, pick.randint(0, 3)):
                self._lines.append(f"set_tests_properties(test{number} PROPERTIES {text})")

    def _data(self):
        self.files |= {f"data/{name}": name for name in ("a.json", "b.json", "notes.txt", "deep/c.json")}
        self._maybe(
            0.5,
            "install(DIRECTORY data DESTINATION share)",
            'install(DIRECTORY data/ DESTINATION share/shop FILES_MATCHING PATTERN "*.json")',
            "install(DIRECTORY data DESTINATION share PATTERN deep EXCLUDE)",
        )
        self._maybe(
            0.6,
            "install(FILES one/which.h ${CMAKE_BINARY_DIR}/made.h DESTINATION include/shop)",
            "install(FILES forced.h TYPE INCLUDE RENAME shop.h)",
        )
