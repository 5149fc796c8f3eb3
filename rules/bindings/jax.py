"""The devices that an installed JAX was built for. Those are a matter of the plugins beside jaxlib."""

from __future__ import annotations

import re

from mcpy.api import BuiltFor, Distribution, Probe


def built_for(ctx: Probe, jaxlib: Distribution) -> BuiltFor:
    installed = "\n".join(path.parent.name for path in ctx.glob("*.dist-info/METADATA", jaxlib.site))
    if majors := re.findall(r"(?m)^jax_cuda(\d+)_plugin-", installed):
        major = max(majors, key=int)
        # The plugin runs on any release of its major version, so the runtime beside it gives the minor one.
        runtime = re.search(rf"(?m)^nvidia_cuda_runtime(?:_cu\d+)?-({major}\.\d+)", installed)
        return BuiltFor("cuda", runtime[1] if runtime else major, usual_archs=("all-major",))
    return BuiltFor("hip" if re.search(r"(?m)^jax_rocm\d+_plugin-", installed) else "")
