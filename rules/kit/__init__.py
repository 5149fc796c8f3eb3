"""Code that packs share. Any pack may use the names that docs/rule-packs.md lists, and no others."""

from pathlib import Path


def saxpy_template(pack_file: str) -> tuple[Path, Path]:
    """Return two template directories: the shared program and CPU fallback, then the pack's own.

    The pack's directory, beside `pack_file`, holds its manifest and kernel.
    """
    return Path(__file__).parent / "template", Path(pack_file).parent / "template"
