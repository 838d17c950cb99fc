"""Find files in a prefix that a user names: an installation, unpacked packages or a build tree.

Nothing may lead out of the prefix, or the machine's own program would be measured in place of the
one under test.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite

_MOST_STEPS = 400  # in following one path, since a loop of links has no end


@dataclass(frozen=True)
class Prefix:
    """A prefix is the folder that holds one version of a product, such as OVS."""

    product: str
    path: Path
    is_installed: bool = False
    """This is true of the machine's own installation, whose links may lead anywhere."""

    def find(self, *patterns: str) -> Path:
        """Return the first file in the prefix that matches a pattern, or say why there is none."""
        root = Path("/") if self.is_installed else _root_of(self.path)
        stray_link = ""
        for candidate in self._candidates(patterns):
            file = _resolved_within(candidate, root)
            if file.is_file():
                return file
            if candidate.is_file() and not stray_link:
                stray_link = f"{candidate} leads out of it, to {candidate.resolve()}"
        cause = stray_link or f"there is no {' or '.join(patterns)}"
        if self.is_installed:
            raise MissingPrerequisite(f"the installed {self.product} is incomplete: {cause}")
        raise BadInput(f"{self.path} holds no {self.product}: {cause}")

    def program(self, name: str, tree_folder: str, *folders: str) -> Path:
        """Find a program in `tree_folder` of a build tree, or else in one of `folders`."""
        built = self.path / tree_folder / name
        if self._source_folder and built.is_file():
            with built.open("rb") as file:
                is_libtool_wrapper = file.read(2) == b"#!"
            folders = (tree_folder,)
            if is_libtool_wrapper:
                folders = (f"{tree_folder}/.libs", tree_folder)
        try:
            return self.find(*(f"{folder}/{name}" for folder in folders))
        except BadInput:
            with suppress(BadInput):  # Fedora's package leaves the plain name to `alternatives`
                return self.find(*(f"{folder}/{name}.nodpdk" for folder in folders))
            raise

    def data(self, installed_path: str, source_path: str) -> Path:
        """Find a data file, such as a schema, in a build tree's sources or in an installation."""
        if self._source_folder and (self._source_folder / source_path).is_file():
            return self._source_folder / source_path
        return self.find(installed_path)

    def libraries(self, name: str) -> dict[str, str]:
        """Return the variables that make a program load its libraries from this prefix."""
        if self.path == Path("/usr"):
            return {}
        libtool_folders = sorted({library.parent for library in self.path.glob("*/.libs/*.so")})
        if libtool_folders:
            return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libtool_folders))}
        for top in self._search_roots:
            for library in top.glob(f"lib*/**/{name}*.so*"):
                if not library.is_symlink():
                    return {"LD_LIBRARY_PATH": str(library.parent)}
        return {}

    def _candidates(self, patterns: Sequence[str]) -> Iterator[Path]:
        for top in self._search_roots:
            for pattern in patterns:
                if "*" in pattern:
                    yield from sorted(top.glob(pattern))
                else:  # before Python 3.12, glob() would not match a dangling link here
                    yield top / pattern

    @property
    def _source_folder(self) -> Path | None:
        """Return where a build tree's sources are, or None if this is no build tree."""
        makefile = self.path / "Makefile"
        if self.is_installed or not makefile.is_file():
            return None
        top_srcdir = re.search(rb"(?m)^top_srcdir = (.*)", makefile.read_bytes())
        return (self.path / os.fsdecode(top_srcdir[1] if top_srcdir else ".")).resolve()

    @property
    def _search_roots(self) -> tuple[Path, Path]:
        return self.path, self.path / "usr"


def prefix_or_installed(product: str, path: Path | None, find_program: Callable[[], str]) -> Prefix:
    """Return the prefix at `path`, or with none, the one that holds the installed program."""
    if path:
        return Prefix(product, path)
    return Prefix(product, Path(find_program()).parent.resolve().parent, is_installed=True)


def require_running_from(prefix: Path | None, pid: int, libraries: str) -> None:
    """Raise if a process runs a program from outside the prefix, or has loaded such a library.

    A wrapper script may start any program. `libraries` is a pattern for the names of the product's
    own libraries.
    """
    if not prefix:
        return
    mapped = re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text())
    loaded = [Path(path) for path in mapped if re.match(libraries, Path(path).name)]
    for file in (Path(f"/proc/{pid}/exe").readlink(), *loaded):
        if not file.is_relative_to(_root_of(prefix)):
            raise FabricError(f"what runs from {prefix} is {file}, which lies outside it")


def _root_of(prefix: Path) -> Path:
    """Return the folder that stands for `/` in an unpacked package."""
    return prefix.parent if prefix.name == "usr" else prefix


def _resolved_within(path: Path, root: Path) -> Path:
    """Follow a path's links as if `root` were `/`, as they would lead in an installed package."""
    if path.exists() and path.resolve().is_relative_to(root):
        return path
    resolved = root
    remaining = list(path.relative_to(root).parts)
    for _ in range(_MOST_STEPS):
        if not remaining:
            return resolved
        part = remaining.pop(0)
        if part == "/":
            resolved = root
        elif part == "..":
            resolved = root if resolved == root else resolved.parent
        elif (resolved / part).is_symlink():
            remaining = [*(resolved / part).readlink().parts, *remaining]
        else:
            resolved /= part
    return root
