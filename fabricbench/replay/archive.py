"""Write and read a capture, which is a tar of dumps with a manifest. It is never unpacked."""

import hashlib
import io
import json
import lzma
import os
import tarfile
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fabricbench.errors import BadInput
from fabricbench.host.ownership import give_to_user
from fabricbench.model.captured import Key

FORMAT = 1
MOST_BYTES = 1 << 30
MOST_FILES = 10_000
_MANIFEST = "manifest.json"
_FORMAT_KEY = "fabricbench_capture"


def write_archive(path: Path, files: Mapping[str, bytes], withheld: Collection[Key] = ()) -> None:
    """Write a new capture that only its owner can read. An existing file is not overwritten."""
    manifest = {
        _FORMAT_KEY: FORMAT,
        "sha256": {name: _digest(content) for name, content in files.items()},
        "withheld": sorted(withheld),
    }
    members = {_MANIFEST: json.dumps(manifest, indent=1).encode(), **files}
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "wb") as out, tarfile.open(fileobj=out, mode="w") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                member.mode = 0o600
                member.mtime = int(time.time())
                archive.addfile(member, io.BytesIO(content))
    except OSError as error:
        path.unlink()
        raise BadInput(f"{path}: {error.strerror}") from None
    give_to_user(path)


def read_archive(path: Path) -> tuple[dict[str, bytes], set[Key]]:
    """Return a capture's files by name, and the keys that `capture` kept out of them."""
    files = _members(path)
    try:
        manifest = json.loads(files.pop(_MANIFEST))
        if manifest[_FORMAT_KEY] != FORMAT:
            raise BadInput(
                f"{path} has the format {manifest[_FORMAT_KEY]}, and this fabricbench reads "
                f"format {FORMAT}: upgrade fabricbench"
            )
        digests = dict(manifest["sha256"])
        withheld = {Key(*map(str, key)) for key in manifest.get("withheld", [])}
    except (LookupError, TypeError, ValueError):
        raise BadInput(
            f"{path} is no archive of `fabricbench capture` or of sos. If it holds dumps, unpack "
            "it and give the folder"
        ) from None
    for name in digests.keys() | files.keys():
        if name not in files or digests.get(name) != _digest(files[name]):
            raise BadInput(f"{path} is truncated or damaged: {name!r} is not as it was captured")
    return files, withheld


@contextmanager
def opened(path: Path) -> Iterator[tarfile.TarFile]:
    """Open a tar, which may be compressed. Damage that shows while it is read is bad input."""
    try:
        with tarfile.open(path) as archive:
            yield archive
    except (tarfile.TarError, EOFError, OSError, lzma.LZMAError, zlib.error, ValueError):
        raise BadInput(
            f"{path} is truncated, or is no archive of `fabricbench capture` or of sos"
        ) from None


def require_within_limits(path: Path, files: int, size: int) -> None:
    """Refuse an input with more files or more bytes than a replay reads."""
    if files > MOST_FILES or size > MOST_BYTES:
        raise BadInput(f"{path} holds more than 1 GiB or {MOST_FILES:,} files, which is the most")


def _members(path: Path) -> dict[str, bytes]:
    """Read all files of a tar, and refuse links and names that would lead out of it."""
    files = {}
    size = 0
    with opened(path) as archive:
        for number, member in enumerate(archive, 1):
            size += member.size
            require_within_limits(path, number, size)
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts or not (member.isreg() or member.isdir()):
                raise BadInput(f"{path} holds {member.name!r}, which leads out of it")
            if content := archive.extractfile(member):
                files[str(name)] = content.read()
    return files


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
