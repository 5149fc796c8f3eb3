"""From a foreign dependency to the settings that use it. This waits for the build's compilers."""

from __future__ import annotations

import os
from dataclasses import replace

from mcpy.errors import Error
from mcpy.manifest.layers import Item, Layer
from mcpy.manifest.settings import Settings
from mcpy.plan.targets import Member
from mcpy.resolve.loader import check_version


def find(member: Member) -> None:
    dependency = member.package.foreign
    if dependency is None:
        member.installed = member.package.installed
        return
    from mcpy.foreign import cmake, trees

    finders = {"python": trees.distribution, "prebuilt": trees.prebuilt}
    try:
        member.installed, version = finders.get(dependency.source, cmake.find)(member, dependency)
        check_version(dependency, replace(member.package, version=version or "unknown"))
    except Error as error:
        raise error.located(dependency.at) from None
    if dependency.source in finders:
        directories = (os.path.abspath(each) for each in member.installed.system_include_dirs)
        member.installed = replace(member.installed, system_include_dirs=tuple(directories))
        member.installed += Settings(defines=dependency.defines)
    # Foreign device code needs its backend's runtime, as any other does.
    backends = member.scope.draft.config.backends
    packs = [backends[each.name] for each in dependency.accel or () if each.name in backends]
    packs += backends.values() if dependency.build else ()
    offers = tuple(
        Item(f"{pack.name}:{name}", dependency.at) for pack in packs for name in pack.implied_offers
    )
    if offers:
        member.layers.append(Layer(dependency.at, public=Layer(dependency.at, lists={"deps": offers})))
