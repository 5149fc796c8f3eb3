"""Headers and libraries that are built already: a directory of them, or an installed Python distribution."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence

from mcpy.errors import Error, suggest
from mcpy.lang.accel import Accel
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.layers import Item
from mcpy.manifest.settings import Settings
from mcpy.packs import trusted
from mcpy.plan.context import Context
from mcpy.plan.draft import Draft
from mcpy.plan.targets import Member
from mcpy.toolkits.part import is_within

_LIBRARY = re.compile(r"lib(.+?)\.(a|so(\.[0-9]+)*)")
_ASK_DISTRIBUTION = """
import importlib.metadata, json, sys
found = importlib.metadata.distribution(sys.argv[1])
print(json.dumps([found.version, str(found.locate_file("")), list(map(str, found.files or ()))]))
"""
_ASK_INTERPRETER = """
import json, sysconfig
print(json.dumps([sysconfig.get_path("include"), sysconfig.get_config_var("EXT_SUFFIX")]))
"""


def prebuilt(member: Member, dependency: Dependency) -> tuple[Settings, str]:
    ctx, root = Context(member, dependency.at), os.path.abspath(member.package.dir)
    if not ctx.exists(root):
        raise Error("dependency-missing", f"there is no directory {root}", help="correct `prebuilt`")
    if dependency.accel is not None:
        _check_covered(dependency, dependency.accel, member.scope.draft)
    includes = dependency.include_dirs or [name for name in ["include"] if ctx.exists(name)]
    files = map(str, ctx.glob("{.,lib,lib64}/lib*", root))
    return _settings(dependency, [os.path.join(root, each) for each in includes], files), ""


def distribution(member: Member, dependency: Dependency) -> tuple[Settings, str]:
    ctx, python = Context(member, dependency.at), member.scope.word(Item("${python}", dependency.at))
    ctx.env("PYTHONPATH")
    answer = ctx.run([python, "-c", _ASK_DISTRIBUTION, dependency.location], check=False)
    if answer.returncode:
        help = f"install it: {python} -m pip install {dependency.location}"
        raise Error("dependency-missing", f"{python} has no distribution `{dependency.location}`", help=help)
    version, site, files = json.loads(answer.stdout)
    ctx.watch(site)
    found = sorted({path.partition("/include/")[0] + "/include" for path in files if "/include/" in path})
    includes = [os.path.join(site, each) for each in dependency.include_dirs or found]
    libraries = (os.path.join(site, path) for path in files if re.search(r"(^|/)lib(64)?/[^/]*$", path))
    return _settings(dependency, includes, libraries), version


def interpreter(member: Member) -> tuple[str, str]:
    """The include directory of `${python}`, and how the names of its extension modules end."""
    python = member.scope.word(Item("${python}", ""))
    include, suffix = json.loads(Context(member, "").run([python, "-c", _ASK_INTERPRETER]).stdout)
    return include, suffix


def _settings(dependency: Dependency, includes: Sequence[str], files: Iterable[str]) -> Settings:
    found: dict[str, str] = {}
    # A shared library wins over an archive, and a short name over a numbered one.
    for path in sorted(files, key=lambda path: (path.endswith(".a"), len(path), path)):
        if named := _LIBRARY.fullmatch(os.path.basename(path)):
            found.setdefault(named[1], path)
    for name in set(dependency.libs or ()) - found.keys():
        raise Error("dependency-missing", f"`{dependency.name}` has no lib{name}", help=suggest(name, found))
    for directory in (each for each in includes if not os.path.isdir(each)):
        raise Error("dependency-missing", f"there is no directory {directory}", help="correct `include_dirs`")
    libs = [found[name] for name in (sorted(found) if dependency.libs is None else dependency.libs)]
    archives = [path for path in libs if path.endswith(".a")]
    return Settings(
        system_include_dirs=tuple(includes),
        # Archives in no stated order may need each other.
        libs=(*libs, *(archives * (len(archives) - 1) if dependency.libs is None else ())),
        run_paths=tuple({os.path.dirname(path): None for path in libs if path not in archives}),
    )


def _check_covered(dependency: Dependency, has: Accel, draft: Draft) -> None:
    config = draft.config
    shared = [(backend, config.backends[backend.name]) for backend in has if backend.name in config.backends]
    lacking = [] if shared else [backend.name for backend in config.accel]
    for backend, pack in shared:
        draft.used_backends.add(backend.name)
        with trusted.pack_blamed(pack.name):
            own = pack.architectures(backend)
            wanted = [] if backend.bare else [arch for arch in config.archs(pack) if arch not in own]
            lacking += [a for a in wanted if not backend.floor or pack.rank(a) < pack.rank(backend.floor)]
        if (
            backend.version
            and pack.version
            and not is_within(pack.version, backend.version.partition(".")[0])
        ):
            lacking.append(f"{backend.name}{pack.version}")
    if lacking:
        raise Error(
            "accel-mismatch",
            f"the prebuilt `{dependency.name}` has no code for {', '.join(lacking)}",
            has=str(has) or "no accelerator",
            build=config.describe(),
            help="build for what it has, or use a build of it that covers this one",
        )
