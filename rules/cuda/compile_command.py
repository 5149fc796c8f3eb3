"""Builds the command that compiles a `.cu` file, and the clang command that editors are given instead."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Error, Launch, Reuse, Tool, Unit, Word
from mcpy_rules.kit import gnu, queries

from . import archs, budgets, clang, compress_mode, emit_images, escapes, reuse_terms, user_flags
from .options import is_relocatable, uses_lto
from .toolkit import Toolkit

# One compile of a template-heavy file can need this many bytes of memory.
MEMORY = 4 << 30
# Most compiles need no more than this. An object's compile is measured, and retried if this was too little.
_USUAL_MEMORY = 1 << 30

_LIST_STEPS = Path(__file__).parent / "steps" / "list_steps.py"
# The steps rest on flags of cicc that NVIDIA does not document, so they serve only the tested releases.
_OLDEST_WITH_STEPS, _NEWEST_WITH_STEPS = [12, 9], [13, 5]

DEVICE_DEBUG = {"lines": ["-lineinfo"], "full": ["-G"]}
_WARNINGS = {"all": ["-Wreorder"], "error": ["-Wreorder", "--Werror=all-warnings"], "none": ["-w"]}
_THREADS = re.compile(r"--threads\b|-t(\d|=|$)")
_DECIDED_BY_MCPY = re.compile(
    r"--?(arch|code|gencode|gpu-\w+|generate-code|rdc|dc|dlto|relocatable-device-code)\b"
)


def compile(ctx: Context, unit: Unit, toolkit: Toolkit, nvcc: Tool) -> None:
    options = unit.options
    flags, host_flags, cppflags = map(
        user_flags.without_depfile,
        ([*options.flags, *ctx.env_words("CUDAFLAGS")], options.host_flags, ctx.env_words("CPPFLAGS")),
    )
    flags += compress_mode.flags(ctx, options, toolkit, unit.target)
    if options.compiler == "clang" and options.emit == "object":
        if options.budget:
            raise Error(
                "cuda-compiler",
                "cuda.budget needs nvcc",
                at=f"the target {unit.target}",
                help="drop one of the two",
            )
        flags += ["--cuda-noopt-device-debug"] if unit.profile.device_debug == "full" else []
        clang.compile(ctx, unit, toolkit, [*cppflags, *flags], host_flags, _USUAL_MEMORY)
        return
    if "allow-unsupported-compiler" not in " ".join([*flags, *dict(toolkit.nvcc.env).values()]):
        toolkit.check_host()
    escapes.check_paths([*unit.sources, *unit.joined, *unit.settings.pch, str(toolkit.root)])
    for flag in filter(_DECIDED_BY_MCPY.match, flags):
        help = "choose architectures in the accel, and relocatable code with cuda.rdc or cuda.lto"
        ctx.warn(
            f"mcpy does not take account of the nvcc flag {flag}", at=f"the target {unit.target}", help=help
        )

    warning_flags = [flag for level in unit.settings.warnings[-1:] for flag in _WARNINGS[level]]
    flags = [
        *DEVICE_DEBUG.get(unit.profile.device_debug, ()),
        *warning_flags,
        *_flags_from_cmake_targets(unit),
        *flags,
    ]
    host_flags += ["--coverage"] if unit.profile.coverage else []
    standard = f"-std={_standard(unit, toolkit)}"
    defines, includes, host = gnu.defines(unit), gnu.includes(unit), [*gnu.host_pass(unit), *host_flags]
    from_variables = user_flags.split(" ".join(dict(toolkit.nvcc.env).values()))
    given_flags = [*cppflags, *host, *flags, *from_variables]
    nvcc = replace(nvcc, files=nvcc.files + user_flags.options_files(ctx, given_flags))

    preprocessing = [*escapes.preprocessing(defines), *escapes.preprocessing(includes)]
    if cppflags:
        # CPPFLAGS are in the host compiler's spelling. The package's own defines and includes go to the host
        # compiler too, or nvcc would change their order.
        preprocessing = user_flags.for_nvcc([*defines, *includes, *cppflags])
    forced = gnu.forced(unit)
    quick = ["-Ofc=max"] if unit.profile.quick and "Ofast-compile" in toolkit.options else []
    device = [standard, *preprocessing, *forced, *quick, *escapes.nvcc_flags(flags), "-x", "cu"]
    rdc = ["-rdc=true"] if is_relocatable(unit) else []
    if budgets.is_measured(ctx, unit):
        budgets.measure_compiles(ctx, unit, toolkit, nvcc, [*device, *escapes.to_host(host), *rdc], MEMORY)
    if options.emit != "object":
        emit_images.emit(ctx, unit, nvcc, device, MEMORY)
        return

    command = [standard, *archs.gencode(unit.archs, lto=uses_lto(unit))]
    arch_count = len({archs.parse(name).level for name in unit.archs})
    has_threads = "threads" in toolkit.options and not any(map(_THREADS.match, [*flags, *from_variables]))
    command += [*rdc, *preprocessing, *forced, *quick, *escapes.to_host(host)]
    command += [*escapes.nvcc_flags(flags), *([] if unit.extension == ".cu" else ["-x", "cu"])]
    launchers = _launchers(unit, toolkit, [nvcc, *command])
    # The names of temporary files get into the object too.
    command += [*toolkit.stable_symbol_flags(unit.object, unit.objects), "--objdir-as-tempdir"]
    # With CPPFLAGS, defines also reach the host compiler's last step, which reads more than the passes show.
    uncounted = [] if cppflags else preprocessing
    reuse = reuse_terms.terms(
        ctx, unit, nvcc, command, uncounted, [*host, *cppflags], [*flags, *from_variables]
    )
    command += gnu.depfile_and_object(unit)

    editor = [
        "clang++",
        *clang.language(ctx, unit, toolkit),
        "--cuda-host-only",
        standard,
        *defines,
        *includes,
    ]
    editor += [*cppflags, *gnu.forced(replace(unit, joined=()))]
    editor += [flag for flag in (*flags, *host) if flag.startswith(("-D", "-U", "-I"))]
    editor += ["-c", unit.source]
    search = user_flags.searched(given_flags)
    ctx.compile(
        unit,
        [nvcc, *command],
        search=search,
        editor=editor,
        raw_depfile=True,
        memory=_USUAL_MEMORY,
        launchers=launchers,
        reuse=reuse,
        steps=_steps(toolkit, reuse),
        threads=("--threads={}", arch_count) if has_threads and arch_count > 1 else None,
    )


def _steps(toolkit: Toolkit, reuse: Reuse | None) -> list[str]:
    """Return the command that lists the steps, or nothing if nvcc must run as a whole.

    Whatever rules out skipping a compile, such as a flag that is not understood, rules out steps too.
    """
    is_tested = _OLDEST_WITH_STEPS <= [*map(int, toolkit.version.split(".")[:2])] <= _NEWEST_WITH_STEPS
    if not is_tested or reuse is None or reuse.precision == "dates":
        return []
    return [*queries.script(_LIST_STEPS), "|".join(reuse.positional) if reuse.precision == "tokens" else ""]


def _launchers(unit: Unit, toolkit: Toolkit, command: list[Word]) -> dict[str, Launch]:
    """Return the terms on which ccache and sccache may run this compile.

    sccache runs nvcc's steps itself, and so must understand each step.
    """
    launchers = gnu.launchers(command)
    newer = [*map(int, toolkit.version.split(".")[:2])] >= [13, 3]
    only_ptx = any(name.replace("compute_", "sm_") not in unit.archs for name in unit.archs)
    refusal, versions = launchers["sccache"].refusal, ""
    if uses_lto(unit):
        refusal = "it loses the code for device LTO"
    elif not refusal and newer:
        refusal, versions = f"it misreads the steps of nvcc {toolkit.version}", "" if only_ptx else "<0.18"
    elif not refusal and only_ptx:
        refusal, versions = "it fails on PTX that has no machine code beside it", ">=0.18"
    terms = Launch(without=["--objdir-as-tempdir"], refusal=refusal, versions=versions)
    return {**launchers, "sccache": terms}


def _flags_from_cmake_targets(unit: Unit) -> list[str]:
    """Return the CUDA flags that CMake targets give their users, except those that the manifest decides."""
    flags: list[str] = []
    dropping = False
    for word in (word for language, word in unit.settings.language_flags if language == "CUDA"):
        if word.startswith("-"):
            dropping = bool(
                _DECIDED_BY_MCPY.match(word) or re.match(r"--?(std|ccbin|compiler-bindir)\b", word)
            )
        flags += [] if dropping else [word]
    return flags


def _standard(unit: Unit, toolkit: Toolkit) -> str:
    written: str = unit.options.standard or unit.standard
    standard = written.replace("gnu++", "c++").replace("++98", "++03")
    if standard not in toolkit.standards:
        raise Error(
            "cuda-standard",
            f"CUDA {toolkit.version} cannot compile {written}",
            at=f"the target {unit.target}",
            takes=", ".join(toolkit.standards),
            help=f'give device code a standard of its own: cuda.standard = "{toolkit.standards[-1]}"',
        )
    return standard
