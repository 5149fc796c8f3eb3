"""What makes a target a Python module: its file's name, and the interpreter's headers and ABI."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.configure.installed_distributions import LOCALE, python_program
from mcpy.configure.registry import Packs
from mcpy.machine.tools import Machine
from mcpy.manifest.settings import Settings
from mcpy.manifest.targets import TargetSpec
from mcpy.packs import user_code
from mcpy.packs.capabilities import PythonPackages
from mcpy.packs.hook_results import StubGenerator
from mcpy.packs.pack import capabilities_of
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.targets import Target
from mcpy.platform import libraries
from mcpy.toolkits import header_store

_ASK = """
import json, sys, sysconfig
names = ("EXT_SUFFIX", "MULTIARCH", "Py_GIL_DISABLED")
variables = map(sysconfig.get_config_var, names)
print(json.dumps([sysconfig.get_path("include"), *variables, sys.version_info[1], sys.executable]))
"""
_LIMITED = "Py_LIMITED_API"
# This is a minor version of Python 3, as all versions here are.
_USUAL_STABLE_ABI = 10
# A flag or a source can redefine the macro, and would then get inline code that older Pythons cannot run.
_GUARD = """\
#if !defined(Py_LIMITED_API) || Py_LIMITED_API + 0 > 0x03{minor:02X}FFFF
#error "this must run on Python 3.{minor}: set Py_LIMITED_API only in the module's `defines`"
#endif
#include_next <{header}>
"""


class Interpreter(NamedTuple):
    include: str
    # The ending of the names of the interpreter's extension modules.
    suffix: str
    multiarch: str | None
    is_free_threaded: bool | None
    minor: int
    executable: str


def program(context: PlanContext) -> str:
    return python_program(Machine(context.reads, context.caller))


def interpreter(context: PlanContext) -> Interpreter:
    python = program(context)
    if python not in context.interpreters:
        answer = Machine(context.reads, context.caller).run([python, "-I", "-c", _ASK], env=LOCALE).stdout
        context.interpreters[python] = Interpreter(*json.loads(answer))
    return Interpreter(*context.interpreters[python])


def file_name(context: PlanContext, name: str, spec: TargetSpec) -> str:
    """Return the path of a module's file, relative to the directory that it is imported from."""
    if not spec.output and not all(part.isidentifier() for part in name.split(".")):
        help = 'name it as it is imported, such as "fast._core" or, with `each`, "fast.${each.stem}"'
        problem = f"Python cannot import a module named `{name}`"
        raise Error("manifest-invalid", problem, at=spec.layer.at, help=help)
    return name.replace(".", "/") + (libraries.STABLE_ABI if spec.abi3 else interpreter(context).suffix)


def headers(context: PlanContext, builder: GraphBuilder) -> Settings:
    python = interpreter(context)
    parent, name = os.path.split(python.include)
    include = header_store.lasting_copy(python.include) if context.for_wheel else python.include
    # Debian keeps one header apart, among the system's, which a pinned compiler does not search.
    ctx = PackContext(context, builder, context.root, "${python}")
    if python.multiarch and ctx.exists(multiarch_dir := f"{parent}/{python.multiarch}/{name}"):
        links = os.path.abspath(context.config.dir.gen(".python"))
        ctx.symlink(f"{links}/{python.multiarch}/{name}", multiarch_dir)
        return Settings(system_include_dirs=(include, links))
    return Settings(system_include_dirs=(include,))


def implied(context: PlanContext, builder: GraphBuilder, target: Target, others: Settings) -> Settings:
    """Return the settings that a Python module needs on top of `others`, which it has already."""
    defines = [f"MCPY_MODULE={target.name.rpartition('.')[2]}"]
    if target.spec.abi3:
        python, minor = interpreter(context), floor(others)
        if python.is_free_threaded or python.minor < minor:
            raise Error(
                "dependency-version",
                f"{program(context)} cannot build {target.name} for the stable ABI",
                at=target.spec.layer.at,
                needs=f"Python 3.{minor} or later, with the GIL",
                found=f"3.{python.minor}" + (", free-threaded" if python.is_free_threaded else ""),
                help="build with another Python, or write python = true",
            )
        defines += limited(others, minor).defines
    return headers(context, builder) + Settings(defines=tuple(defines))


def floor(settings: Settings) -> int:
    """Return the oldest Python 3 that a module for the stable ABI with these settings is to run on."""
    needed = (int(abi.split(".")[1]) for abi in settings.stable_abis)
    return stable_abi(settings) or max([_USUAL_STABLE_ABI, *needed])


def limited(settings: Settings, minor: int) -> Settings:
    """Return what keeps code with these settings to the stable ABI, unless they choose one themselves."""
    return Settings(defines=() if stable_abi(settings) else (f"{_LIMITED}=0x03{minor:02X}0000",))


def guard(context: PlanContext, builder: GraphBuilder, settings: Settings, minor: int) -> Settings:
    """Return a directory to search before Python's, whose header refuses a later ABI than 3.`minor`."""
    ctx = PackContext(context, builder, context.root, "${python}")
    if not any(ctx.exists(f"{directory}/Python.h") for directory in settings.system_include_dirs):
        return Settings()
    directory = os.path.abspath(f"{context.config.dir.gen('.python')}/abi3.{minor}")
    # The system's Python is also found under its directory's name.
    for header in ("Python.h", f"{os.path.basename(interpreter(context).include)}/Python.h"):
        ctx.write(f"{directory}/{header}", _GUARD.format(minor=minor, header=header))
    return Settings(system_include_dirs=(directory,))


def stable_abi(settings: Settings) -> int:
    """Return the oldest Python 3 that code with these settings runs on, or 0 if it is for one version."""
    found = re.findall(rf"(?im)^{_LIMITED}=(?:3$|0x0?3([0-9a-f]{{2}}))", "\n".join(settings.defines))
    return int(found[-1] or "2", 16) if found else 0  # A plain 3 stands for the first, that of 3.2.


def stub_generator(packs: Packs, distributions: Collection[str]) -> StubGenerator | None:
    """Return the generator of type stubs for a module that uses these distributions, if any has one."""
    for pack in dict.fromkeys(filter(None, map(packs.for_distribution, distributions))):
        for capability in capabilities_of(pack, PythonPackages):
            with user_code.pack_blamed(pack.name):
                if found := capability.stub_generator(distributions):
                    return found
    return None
