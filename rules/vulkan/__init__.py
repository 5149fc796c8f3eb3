"""Vulkan: GLSL to SPIR-V through glslc, embedded through a generated header."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Probe, Recipe, Unit
from mcpy_rules.kit import saxpy_template
from mcpy_rules.kit.embedding import EmbeddingPack

# These variables tell the loader which drivers to use.
_DRIVER_PATHS = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES")
_DRIVER_CHOICE = ("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE")
_DATA_PATHS = ("XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME")
_OPTIMISING = {"": ["-O"], "lines": ["-O", "-g"], "full": ["-O0", "-g"]}
_WARNINGS = {"all": [], "error": ["-Werror"], "none": ["-w"]}


class Vulkan(EmbeddingPack):
    api = 1
    name = backend = "vulkan"
    toolkit = "shaderc"
    extensions = (
        *(".comp", ".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task"),
        *(".rgen", ".rint", ".rahit", ".rchit", ".rmiss", ".rcall"),
    )
    headers = (".glsl",)
    templates = saxpy_template(__file__)
    versions = ("1.2", "1.0", "1.1", "1.3", "1.4")
    loader, header = "libvulkan.so.1", "vulkan/vulkan.h"
    packages = ("libvulkan-dev", "mesa-vulkan-drivers")

    def recipe(self, version: str, part: str) -> Recipe:
        return Recipe("conda", [f"shaderc={version}", "libvulkan-headers", "spirv-headers"])

    def sdks(self, ctx: Probe) -> Sequence[Path]:
        return ctx.env_paths("VULKAN_SDK")

    def probe(self, ctx: Probe) -> None:
        sdk = [root / "bin/glslc" for root in self.sdks(ctx)]
        glslc = ctx.need_tool(
            "GLSLC", *sdk, "glslc", help='install glslc, or pin shaderc = "2026" under [toolkits]'
        )
        ctx.provide("glslc", glslc)
        for variable in _DRIVER_CHOICE:
            ctx.env(variable)
        for path in (path for variable in _DRIVER_PATHS for path in ctx.env_paths(variable)):
            ctx.watch(path)
        named = (path for variable in _DATA_PATHS for path in ctx.env_paths(variable))
        for directory in ("/usr/share", "/usr/local/share", "/etc", *map(str, named)):
            ctx.watch(f"{directory}/vulkan/icd.d")
        self.probe_devices(ctx, Path(__file__).with_name("ask_driver.py"), glslc)
        # The SDK's headers come before the machine's, as its compiler does.
        self.root = self.root or next(iter(self.sdks(ctx)), None)

    def compile(self, ctx: Context, unit: Unit) -> None:
        words = [
            f"--target-env=vulkan{self.api_version(ctx)}",
            *_OPTIMISING[unit.profile.device_debug],
            "-o",
            "-",
        ]
        words += [flag for level in unit.settings.warnings[-1:] for flag in _WARNINGS[level]]
        words += [f"-I{directory}" for directory in unit.settings.include_dirs]
        for source, header, defines in self.kernels(ctx, unit):
            self.embed(ctx, source, header, "words", [*words, *defines, *unit.options.flags])
