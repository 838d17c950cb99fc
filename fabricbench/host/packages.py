"""Debian's and RPM packages, unpacked into the cache. Nothing is installed."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from ctypes.util import find_library
from functools import partial
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host.cache import cached_folder
from fabricbench.host.disk import lack_of_room_in
from fabricbench.host.programs import how_to_install, output_of

_DEB, _RPM = b"!<arch>\ndebian-binary", b"\xed\xab\xee\xdb"
_OF_NO_USE = re.compile(r"-(dbg|dbgsym|debuginfo|debugsource|devel|headers)[-_]|\.src\.rpm$")


def real_path(text: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises on ~typo)


def packages_named(text: str) -> list[Path]:
    """A file, several with commas between them, or a folder that holds some."""
    path = real_path(text)
    if path.is_dir():
        found = (each for each in sorted(path.iterdir()) if each.suffix in (".deb", ".rpm"))
        is_more = any((path / each).is_dir() for each in ("usr", "bin", "boot", "lib", "arch"))
        return [] if is_more else [each for each in found if not _OF_NO_USE.search(each.name)]
    if "," in text and not path.exists():
        return [real_path(each.strip()) for each in text.split(",") if each.strip()]
    return [path] * path.is_file()


def is_deb(package: Path) -> bool:
    """Otherwise it is an RPM."""
    if not package.is_file():
        raise BadInput(f"there is no file {package}")
    with package.open("rb") as file:
        start = file.read(len(_DEB))
    if not start.startswith((_DEB, _RPM)):
        raise BadInput(f"{package.name} is neither a .deb nor an .rpm")
    return start == _DEB


def unpacked(packages: Sequence[Path], kind: str) -> Path:
    """`kind` is the cache's folder."""
    for each in packages:
        is_deb(each)  # before a large file of another kind is read
    digests = sorted(map(_digest, dict.fromkeys(packages)))
    key = digests[0] if len(digests) == 1 else hashlib.sha256(repr(digests).encode()).hexdigest()
    return cached_folder(kind, f"package-{key[:24]}", partial(extract, packages))


def extract(packages: Sequence[Path], folder: Path) -> None:
    for package in packages:
        before = _programs(folder)
        try:
            (_extract_deb if is_deb(package) else _extract_rpm)(package, folder)
        except FabricError as error:
            raise BadInput(f"{package.name} cannot be unpacked: {error}") from None
        for name in (k for k, own in _programs(folder).items() if before.get(k, own) != own):
            raise BadInput(f"two of the packages hold {name}: give those of one version")


def require_libarchive() -> None:
    if not find_library("archive"):
        raise MissingPrerequisite(f"libarchive is not installed: {how_to_install('libarchive')}")


def _programs(folder: Path) -> dict[Path, tuple[int, int]]:
    found = (each for pattern in ("*bin/*", "usr/*bin/*") for each in folder.glob(pattern))
    return {k.relative_to(folder): (k.lstat().st_size, k.lstat().st_mtime_ns) for k in found}


def _digest(package: Path) -> str:
    with package.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _extract_deb(package: Path, folder: Path) -> None:
    output_of("dpkg-deb", "--extract", package, folder)


@contextmanager
def _failing_on_lost_writes() -> Iterator[None]:
    """libarchive only logs a warning when it cannot write, and leaves a file with holes."""

    def check(warning: logging.LogRecord) -> bool:
        if warning.getMessage().startswith("Write failed"):
            raise FabricError(warning.getMessage())
        return True

    logger = logging.getLogger("libarchive")
    logger.addFilter(check)
    try:
        yield
    finally:
        logger.removeFilter(check)


def _extract_rpm(package: Path, folder: Path) -> None:
    require_libarchive()
    import libarchive

    flags = libarchive.extract.EXTRACT_TIME | libarchive.extract.PREVENT_ESCAPE
    try:
        with chdir(folder), _failing_on_lost_writes():
            libarchive.extract_file(str(package), flags)
    except libarchive.ArchiveError as error:
        cause = lack_of_room_in(os.strerror(error.errno or 0))
        raise FabricError(cause or error.msg) from None
