"""Installing programs and libraries with all that they load, and with run paths that fit the prefix."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mcpy.binaries import elf, loader, patchelf
from mcpy.binaries.loader import Binary
from mcpy.install.origins import Origins
from mcpy.install.write_files import Content, Symlink, is_same
from mcpy.platform import libraries


class PrefixBinaries:
    """The programs and libraries of a prefix, by relative name."""

    def __init__(self, origins: Origins) -> None:
        # The files and directories that the prefix needs, and does not hold.
        self.outside: set[str] = set()
        # Pairs of different libraries that are loaded by the same name. Only the first is installed.
        self.rivals: set[tuple[str, str]] = set()
        self._root, self._lib, self._origins = origins.places.root, origins.places.libdir, origins
        self._files: dict[str, Path | Symlink] = {}
        self._binaries: dict[str, Binary] = {}
        # The name of each copied shared library's real file, as opposed to the names of the links to it.
        self._real_names: dict[str, str] = {}

    def add_built(self, paths: Sequence[str], file_versions: Mapping[str, str]) -> None:
        """Add the targets' files and their run-time files. They are added first, and so keep their names.

        `file_versions` maps a shared library to the version in the name of its installed file.
        """
        for path in paths:
            self._files[self.built_name(path)] = (
                Symlink(os.readlink(path)) if os.path.islink(path) else Path(path)
            )
        names = {}
        for path in paths:
            if not os.path.islink(path) and (dynamic := elf.dynamic(path)):
                name = self.built_name(path)
                soname = os.path.join(os.path.dirname(name), dynamic.soname)
                if self._files.get(soname) == Symlink(os.path.basename(name)):
                    name = self._add_versioned(Path(path), soname, name, file_versions.get(path, ""))
                names[os.path.abspath(path)] = name
        for path, name in names.items():
            self._add_with_libraries(name, path, is_foreign=False)

    def built_name(self, path: str) -> str:
        return self._origins.places.name_of(os.path.relpath(path, self._origins.build))

    def place_of(self, path: str) -> str | None:
        """Return the name in the prefix of a file of the build directory, or None if it is not installed."""
        return name if (name := self.built_name(path)) in self._files else None

    def add_library(self, path: str) -> str:
        """Install a library that the prefix's users link, and return its name."""
        name, is_new = self._add_foreign(os.path.abspath(path))
        if is_new:
            self._add_with_libraries(
                self._real_names[os.path.abspath(path)], os.path.abspath(path), is_foreign=True
            )
        return name

    def contents(self, scratch: Path, strip: Callable[[Path], Path]) -> dict[str, Content]:
        """Return the content for each name. Files that need a new run path are copies, made in `scratch`.

        Each of the build's own programs and libraries goes through `strip` first.
        """
        found: dict[str, Content] = dict(self._files)
        for name, binary in self._binaries.items():
            left = [needed for needed, path in binary.loads.items() if not self._is_copied(path)]
            source = Path(binary.path) if binary.is_foreign else strip(Path(binary.path))
            found[name] = patchelf.patched(source, scratch, self._run_path(name), left_alone=left)
        return found

    def sources(self) -> dict[str, Path | Symlink]:
        """Return the file that each name is a copy of, or the link that it is."""
        return self._files

    def programs_and_libraries(self) -> dict[str, bool]:
        """Return the name of each program and shared library, mapped to whether it is foreign."""
        return {name: binary.is_foreign for name, binary in self._binaries.items()}

    def _add_versioned(self, source: Path, soname: str, name: str, version: str) -> str:
        """Install a library under a name with its `version`, and return that. The other two names are links.

        Programs load the soname, so other versions can stay beside this one.
        """
        earlier = self._root / name
        if earlier.is_file() and not earlier.is_symlink() and (dynamic := elf.dynamic(earlier)):
            # An older soname that only links to the plain name would lead to this version, so it gets a copy.
            link = earlier.with_name(os.path.basename(dynamic.soname) or earlier.name)
            if link.is_symlink() and os.readlink(link) == earlier.name:
                self._files = {str(link.relative_to(self._root)): earlier, **self._files}
        del self._files[name]
        real = f"{name}.{version}" if version else soname
        del self._files[soname]
        self._files |= {real: source, name: Symlink(os.path.basename(soname))}
        self._files.setdefault(soname, Symlink(os.path.basename(real)))
        return real

    def _add_with_libraries(self, name: str, path: str, *, is_foreign: bool) -> None:
        def takes(_: str, found: str) -> bool:
            return self._is_copied(found) and self._add_foreign(found)[1]

        targets = {} if is_foreign else {os.path.realpath(path): path}
        for binary in loader.walk(path, targets, takes, known=dict(libraries.loaded_by(path))):
            self._binaries[name if binary.path == path else self._real_names[binary.path]] = binary
            needed = filter(None, map(binary.loads.get, binary.dynamic.needed))
            self.outside.update(filter(self._origins.is_left_outside, needed))

    def _add_foreign(self, path: str) -> tuple[str, bool]:
        """Add a library. Return its name in the prefix, and whether it is a newly added shared library."""
        name, source = f"{self._lib}/{os.path.basename(path)}", Path(path)
        if built := self.place_of(path):
            return built, False
        if self._origins.is_installed(path):
            return name, False
        dynamic = elf.dynamic(path)
        if dynamic is None:
            # In `lib` itself, the search of a user who has their own copy would find this one first.
            name = name if self._origins.is_in_project(path) else f"{self._lib}/bundled/{source.name}"
            while isinstance(held := self._files.setdefault(name, source), Symlink) or not is_same(
                held, source
            ):
                name = f"{os.path.dirname(name)}/other/{source.name}"
            return name, False
        real = f"{self._lib}/{os.path.basename(dynamic.soname)}" if dynamic.soname else name
        if is_new := real not in self._files:
            self._files[real], self._real_names[path] = source, real
        elif isinstance(first := self._files[real], Path) and not is_same(first, source):
            self.rivals.add((os.path.abspath(first), path))
        link = Symlink(os.path.basename(real))
        return name if name != real and self._files.setdefault(name, link) == link else real, is_new

    def _is_copied(self, path: str) -> bool:
        return bool(path) and self._origins.is_copied(path)

    def _loads_from_lib(self, binary: Binary) -> bool:
        """Whether `binary` loads another file that was copied to `lib`."""
        paths = (path for name, path in binary.loads.items() if name != binary.dynamic.soname)
        return any(self._is_copied(path) and not self.place_of(path) for path in paths)

    def _run_path(self, name: str) -> list[str]:
        """Return the run path that the installed file `name` should have."""
        binary, place = self._binaries[name], os.path.dirname(self._root / name)
        external = {
            os.path.dirname(path) for path in binary.loads.values() if path and not self._is_copied(path)
        }

        def stays(entry: str) -> bool:
            # CMake pads a run path with empty entries, and each would stand for the working directory.
            if not os.path.isabs(entry):
                return bool(entry)
            if self._origins.is_in_project(entry):
                return False
            # A directory that this machine lacks is meant for the machine where the file will run.
            is_for_elsewhere = not binary.is_foreign and not os.path.isdir(entry)
            bundled = self._origins.bundle and not is_for_elsewhere and not libraries.is_system(entry)
            return os.path.normpath(entry) in external or not bundled

        def moved(entry: str) -> str:
            """Return an entry that leads into the build directory as one that leads to its place here."""
            built = os.path.relpath(elf.expand(entry, os.path.dirname(binary.path)), self._origins.build)
            if binary.is_foreign or not entry.startswith(libraries.ORIGIN) or built.startswith(".."):
                return entry
            installed = self._root / self._origins.places.name_of(built)
            return f"{libraries.ORIGIN}/{os.path.relpath(installed, place)}"

        kept = [moved(entry) for entry in binary.dynamic.run_path if stays(entry)]
        lib = str(self._root / self._lib)
        if self._loads_from_lib(binary) and lib not in (
            os.path.normpath(elf.expand(entry, place)) for entry in kept
        ):
            kept.insert(0, f"{libraries.ORIGIN}/{os.path.relpath(lib, place)}".removesuffix("/."))
        return kept
