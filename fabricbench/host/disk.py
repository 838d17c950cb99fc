"""Tell a full disk from other faults. git, tar and compilers often fail without naming it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fabricbench.errors import BadInput, DiskFull, FabricError

_LEAST_FREE_BYTES = 1 << 20
_ERRORS = (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def naming_a_full_disk(folder: Path, remedy: str = "set XDG_CACHE_HOME") -> Iterator[None]:
    """Turn a failure to write below `folder` into DiskFull, if room is what it lacked.

    Put this inside any clean-up, since that frees the room again.
    """
    try:
        yield
    except (OSError, BadInput, FabricError) as error:
        cause = lack_of_room_in(str(error))
        if not cause and _is_full(folder):
            cause = os.strerror(errno.ENOSPC)
        if not cause:
            raise
        raise DiskFull(f"{cause} while writing {folder}: free some room, or {remedy}") from None


def lack_of_room_in(complaint: str) -> str:
    """Return the system's words for a full disk or quota, if a program's complaint has them."""
    return next((words for words in map(os.strerror, _ERRORS) if words in complaint), "")


def _is_full(folder: Path) -> bool:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        disk = os.statvfs(existing)
    except OSError:
        return False
    # A file system that has no fixed number of blocks or inodes reports a total of 0.
    lacks_blocks = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES
    lacks_inodes = disk.f_files > 0 and disk.f_favail == 0
    return lacks_blocks or lacks_inodes
