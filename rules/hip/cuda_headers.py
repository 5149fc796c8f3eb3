"""The headers that stand before chipStar's under `cuda+spirv`, and refuse what it lacks or gets wrong."""

from __future__ import annotations

import re
from pathlib import Path

from mcpy.api import Context, Error

REFUSAL = "cuda+spirv cannot build this: chipStar"
# chipStar has no such headers. Without stand-ins, NVIDIA's own might be found.
_LACKING = """
    cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/memcpy_async.h
    mma.h cuda_pipeline.h cuda_awbarrier.h cuda_fp8.h cuda_profiler_api.h cuda_gl_interop.h nvrtc.h nvml.h
    cublas.h cublasLt.h cufft.h curand.h curand_kernel.h cusolverDn.h cusparse.h cudnn.h nccl.h npp.h
    cub/cub.cuh thrust/device_vector.h thrust/host_vector.h thrust/execution_policy.h
    cuda/atomic cuda/barrier cuda/pipeline cuda/std/type_traits
"""
# Many of chipStar's intrinsics give wrong answers. Its votes always may, and on PoCL its shuffles do under
# any branch that only part of a block takes. So all are refused but these, which tests hold to CUDA's rules.
RELIABLE = """
    __syncthreads __threadfence __threadfence_block __threadfence_system __ldg
    __brev __brevll __clz __clzll __ffs __ffsll __popc __popcll __mul24 __umul24 __mulhi __umulhi
    __sinf __cosf __tanf __sincosf __expf __exp10f __logf __log2f __log10f __powf __fdividef __saturatef
    __fadd_rn __fsub_rn __fmul_rn __fdiv_rn __fmaf_rn __frcp_rn __fsqrt_rn __frsqrt_rn
    __dadd_rn __dsub_rn __dmul_rn __ddiv_rn __fma_rn
    __float_as_int __float_as_uint __int_as_float __uint_as_float __double_as_longlong __longlong_as_double
    __float2half __float2half_rn __half2float __float2half2_rn __floats2half2_rn __half22float2
    __halves2half2 __low2float __high2float __float2bfloat16 __bfloat162float
    __hadd __hsub __hmul __hdiv __heq __hne __hlt __hle __hgt __hge
"""
_DECLARING = ("devicelib/**/*.hh", "spirv_hip_fp16.h", "spirv_hip_bf16.h")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
# Names such as `hsin` are the functions for halves.
_INTRINSIC = re.compile(r"__(?:device|DEVICE|HOST_DEVICE)__[^;(){}#]*?\b(__[a-z]\w+|h2?[a-z]\w+)\s*\(")
_NO_INTRINSIC = re.compile(r"__(chip_|ocml_|llvm_|hip_|attribute).*|__half2?(_raw)?|hypotf?")


def write(ctx: Context, chipstar: Path) -> Path:
    """Write the headers for the chipStar that has this include directory, and return their directory."""
    names = _unreliable(ctx, chipstar)
    texts = {
        "cuda_runtime.h": ctx.read(Path(__file__).with_name("cuda_corrections.h")),
        "mcpy_unreliable.h": "".join(
            f'#define {name}(...) _Pragma("GCC error \\"{REFUSAL} has no reliable {name}\\"") 0\n'
            for name in names
        ),
    }
    # These two define some of those functions, and call others.
    for stem in ("cuda_fp16", "cuda_bf16"):
        corrections = f"{stem}_corrections.h"
        texts[corrections] = ctx.read(Path(__file__).with_name(corrections))
        hiding = "".join(f"#undef {name}\n" for name in names)
        texts[f"{stem}.h"] = (
            f"#include <cuda_runtime.h>\n{hiding}#include_next <{stem}.h>\n"
            f"#include <{corrections}>\n#include <mcpy_unreliable.h>\n"
        )
    for header in _LACKING.split():
        if not ctx.exists(chipstar / "cuspv" / header):
            texts[header] = f'#error "{REFUSAL} has no <{header}>"\n'
    for header, text in texts.items():
        ctx.write(ctx.scratch / "include" / header, text)
    return ctx.scratch / "include"


def _unreliable(ctx: Context, chipstar: Path) -> list[str]:
    files = (path for pattern in _DECLARING for path in ctx.glob(pattern, chipstar / "hip"))
    declared = {name for path in files for name in _INTRINSIC.findall(_COMMENT.sub("", ctx.read(path)))}
    if "__syncthreads" not in declared:
        problem = f"the intrinsics of the chipStar at {chipstar.parent} are not where mcpy can vet them"
        raise Error("tool-missing", problem, help="install chipStar 1.2")
    return sorted(name for name in declared - set(RELIABLE.split()) if not _NO_INTRINSIC.fullmatch(name))
