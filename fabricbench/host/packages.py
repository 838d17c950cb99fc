"""Unpack .deb and .rpm packages into the cache. Nothing is installed."""

import hashlib
import io
import logging
import os
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from ctypes.util import find_library
from email import message_from_bytes
from email.message import Message
from functools import partial
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host.cache import cached_folder
from fabricbench.host.disk import lack_of_room_in
from fabricbench.host.programs import how_to_install, output_of

_DEB_MAGIC = b"!<arch>\ndebian-binary"
_RPM_MAGIC = b"\xed\xab\xee\xdb"
_IRRELEVANT = re.compile(r"-(dbg|dbgsym|debuginfo|debugsource|devel|headers)[-_]|\.src\.rpm$")


def real_path(text: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises on ~typo)


def packages_named(text: str) -> list[Path]:
    """Return the packages that an option names: a file, a list with commas, or a folder of them."""
    path = real_path(text)
    if path.is_dir():
        return _packages_in(path)
    if "," in text and not path.exists():
        return [real_path(name.strip()) for name in text.split(",") if name.strip()]
    return [path] if path.is_file() else []


def _packages_in(folder: Path) -> list[Path]:
    """Return a folder's packages, or none if it is itself an installation or a build tree."""
    files = sorted(folder.iterdir())
    if any((folder / name).is_dir() for name in ("usr", "bin", "boot", "lib", "arch")):
        return []
    packages = [file for file in files if file.suffix in (".deb", ".rpm")]
    return [package for package in packages if not _IRRELEVANT.search(package.name)]


def is_deb(package: Path) -> bool:
    """Return True for a .deb and False for an .rpm, and refuse any other file."""
    if not package.is_file():
        raise BadInput(f"there is no file {package}")
    with package.open("rb") as file:
        start = file.read(len(_DEB_MAGIC))
    if not start.startswith((_DEB_MAGIC, _RPM_MAGIC)):
        raise BadInput(f"{package.name} is neither a .deb nor an .rpm")
    return start == _DEB_MAGIC


def unpacked(packages: Sequence[Path], kind: str) -> Path:
    """Return a folder with the packages' files, which is kept in the cache below `kind`."""
    for package in packages:
        is_deb(package)  # refuses a large file of another kind before it is hashed
    digests = sorted(map(_digest, dict.fromkeys(packages)))
    key = digests[0] if len(digests) == 1 else hashlib.sha256(repr(digests).encode()).hexdigest()
    return cached_folder(kind, f"package-{key[:24]}", partial(extract, packages))


def extract(packages: Sequence[Path], folder: Path) -> None:
    """Unpack the packages into one folder, and refuse two that hold the same program."""
    for package in packages:
        stamps_before = _program_stamps(folder)
        try:
            if is_deb(package):
                _extract_deb(package, folder)
            else:
                _extract_rpm(package, folder)
        except FabricError as error:
            raise BadInput(f"{package.name} cannot be unpacked: {error}") from None
        for name, stamp in _program_stamps(folder).items():
            if name in stamps_before and stamps_before[name] != stamp:
                raise BadInput(f"two of the packages hold {name}: give those of one version")


def require_libarchive() -> None:
    if not find_library("archive"):
        raise MissingPrerequisite(f"libarchive is not installed: {how_to_install('libarchive')}")


def _program_stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    """Return the size and time of each program, which change if it is overwritten."""
    stamps = {}
    for program in (*folder.glob("*bin/*"), *folder.glob("usr/*bin/*")):
        status = program.lstat()
        stamps[program.relative_to(folder)] = (status.st_size, status.st_mtime_ns)
    return stamps


def _digest(package: Path) -> str:
    with package.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def control_fields(deb: Path) -> Message:
    """Read a .deb's fields. `dpkg-deb --show` would leave a folder in $TMPDIR if it were killed."""
    archive = io.BytesIO(output_of("dpkg-deb", "--ctrl-tarfile", deb))
    with tarfile.open(fileobj=archive) as files:
        for member in files:
            if Path(member.name).name == "control" and (control := files.extractfile(member)):
                return message_from_bytes(control.read())
    raise FabricError("it has no control file")


def _extract_deb(package: Path, folder: Path) -> None:
    output_of("dpkg-deb", "--extract", package, folder)


@contextmanager
def _failing_on_lost_writes() -> Iterator[None]:
    """Turn libarchive's warning about a failed write into an error.

    By itself it only logs that, and leaves a file with holes.
    """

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
