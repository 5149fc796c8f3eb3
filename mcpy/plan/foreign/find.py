"""Find the settings for using a foreign dependency. This runs once the build's compilers are known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from mcpy.base.errors import Error
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.raw_settings import Item, Layer
from mcpy.model.toolkits import SYSTEM
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign.found import Found
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.resolve.loader import check_version
from mcpy.resolve.package import Package

_Finder = Callable[[PlanContext, GraphBuilder, Package, Dependency], Found]


def find_foreign(context: PlanContext, builder: GraphBuilder, package: Package) -> None:
    dependency = package.foreign
    if dependency is None:
        return
    from mcpy.plan.foreign import cmake, conda, distributions, prebuilt, system

    # The key names the dependency's source, or the tool that builds it.
    finders: dict[str, _Finder] = {
        "cmake": cmake.find,
        "conda": conda.find,
        "python": distributions.find,
        "prebuilt": prebuilt.prebuilt,
        SYSTEM: system.find,
    }
    try:
        found = finders[dependency.build or dependency.source](context, builder, package, dependency)
        # The finders of these two have checked the version, in conda's own order if need be.
        if dependency.source not in ("conda", SYSTEM):
            check_version(dependency, replace(package, version=found.version or "unknown"))
    except Error as error:
        raise error.located(dependency.at) from None
    builder.add_found(package, found)

    # Foreign device code needs its backend's runtime, as any other does.
    backends = context.config.backends
    packs = [backends[backend.name] for backend in dependency.accel or () if backend.name in backends]
    packs += backends.values() if dependency.build else ()
    offers = [Item(f"{pack.name}:{name}", dependency.at) for pack in packs for name in pack.implied_offers]
    offers += [Item(name, dependency.at) for name in dependency.offers]
    if offers:
        builder.add_layer(
            package, Layer(dependency.at, public=Layer(dependency.at, lists={"deps": (*offers,)}))
        )
