"""A prefix that a user names: an installation, unpacked packages or a build tree. Nothing may lead
out of it, or the machine's own program would be measured in place of the one under test."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite

_MOST_STEPS = 400  # of following one path; a loop of links has no end


@dataclass(frozen=True)
class Prefix:
    product: str
    path: Path
    is_installed: bool = False
    """It is the machine's own, whose links may lead anywhere."""

    def find(self, *patterns: str) -> Path:
        """The first file that matches."""
        root, stray = Path("/") if self.is_installed else _root_of(self.path), ""
        for found in (k for top in self._tops for each in patterns for k in _matches(top, each)):
            if (own := _resolved(found, root)).is_file():
                return own
            if found.is_file() and not stray:
                stray = f"{found} leads out of it, to {found.resolve()}"
        cause = stray or f"there is no {' or '.join(patterns)}"
        if self.is_installed:
            raise MissingPrerequisite(f"the installed {self.product} is incomplete: {cause}")
        raise BadInput(f"{self.path} holds no {self.product}: {cause}")

    def program(self, name: str, in_tree: str, *folders: str) -> Path:
        """`in_tree` is its folder in a build tree, where libtool may wrap it in a script."""
        if self._sources and (own := self.path / in_tree / name).is_file():
            with own.open("rb") as file:
                folders = (f"{in_tree}/.libs",) * (file.read(2) == b"#!") + (in_tree,)
        try:
            return self.find(*(f"{each}/{name}" for each in folders))
        except BadInput:
            with suppress(BadInput):  # Fedora's package leaves the plain name to `alternatives`
                return self.find(*(f"{folder}/{name}.nodpdk" for folder in folders))
            raise

    def data(self, installed: str, in_tree: str) -> Path:
        if self._sources and (file := self._sources / in_tree).is_file():
            return file
        return self.find(installed)

    def libraries(self, name: str) -> dict[str, str]:
        """The environment in which a shared build loads its own, and not the installed one's."""
        tops = () if self.path == Path("/usr") else self._tops
        if tops and (of_libtool := sorted({k.parent for k in self.path.glob("*/.libs/*.so")})):
            return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, of_libtool))}
        found = (k for top in tops for k in top.glob(f"lib*/**/{name}*.so*") if not k.is_symlink())
        return next(({"LD_LIBRARY_PATH": str(each.parent)} for each in found), {})

    @property
    def _sources(self) -> Path | None:
        """If it is a build tree, which may lie apart from them."""
        if self.is_installed or not (makefile := self.path / "Makefile").is_file():
            return None
        found = re.search(rb"(?m)^top_srcdir = (.*)", makefile.read_bytes())
        return (self.path / os.fsdecode(found[1] if found else ".")).resolve()

    @property
    def _tops(self) -> tuple[Path, Path]:
        return self.path, self.path / "usr"


def given_or_installed(product: str, given: Path | None, program: Callable[[], str]) -> Prefix:
    if given:
        return Prefix(product, given)
    return Prefix(product, Path(program()).parent.resolve().parent, is_installed=True)


def require_running_from(prefix: Path | None, pid: int, libraries: str) -> None:
    """A wrapper may start any program, and that may load any of the `libraries`, a pattern."""
    if not prefix:
        return
    mapped = re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text())
    own = [Path(each) for each in mapped if re.match(libraries, Path(each).name)]
    for file in (Path(f"/proc/{pid}/exe").readlink(), *own):
        if not file.is_relative_to(_root_of(prefix)):
            raise FabricError(f"what runs from {prefix} is {file}, which lies outside it")


def _root_of(prefix: Path) -> Path:
    return prefix.parent if prefix.name == "usr" else prefix


def _matches(top: Path, pattern: str) -> list[Path]:
    """Before Python 3.12, a pattern without a wildcard does not match a dangling link."""
    return sorted(top.glob(pattern)) if "*" in pattern else [top / pattern]


def _resolved(path: Path, root: Path) -> Path:
    """An absolute link in a package means a place in that package, as it would once installed."""
    if path.exists() and path.resolve().is_relative_to(root):
        return path
    done, rest = root, list(path.relative_to(root).parts)
    for _ in range(_MOST_STEPS):
        if not rest:
            return done
        part = rest.pop(0)
        if part in ("/", ".."):
            done = root if part == "/" or done == root else done.parent
        elif (done / part).is_symlink():
            rest[:0] = (done / part).readlink().parts
        else:
            done /= part
    return root
