"""`cuda.compress`: nvcc's flag for it, and the driver that can open the result."""

from mcpy.api import Context, Error

from .fatbin import ZSTANDARD_DRIVER
from .options import Options
from .toolkit import Toolkit


def flags(ctx: Context, options: Options, toolkit: Toolkit, target: str) -> list[str]:
    if options.compress is None:
        return []
    if options.compiler != "nvcc" or "compress-mode" not in toolkit.options:
        help = "use nvcc from CUDA 12.8 or later, or drop the option"
        raise Error(
            "cuda-compiler", "this compiler has no `cuda.compress`", at=f"the target {target}", help=help
        )
    if options.compress != "none":
        why, help = f'for cuda.compress = "{options.compress}"', 'write cuda.compress = "none"'
        ctx.floor("cuda.driver", ZSTANDARD_DRIVER, why, help)
    return [f"--compress-mode={options.compress}"]
