"""Make temporary folders. If a killed run leaves some behind, the next run removes them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "fabricbench-temporary-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a new folder, which stays locked until it is removed at the end of the block."""
    # Otherwise another run could remove the folder before it is locked.
    with _locked(tempfile.gettempdir(), fcntl.LOCK_SH):
        folder = tempfile.mkdtemp(prefix=_PREFIX)
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder)
        os.close(descriptor)


def remove_abandoned() -> None:
    """Remove the temporary folders that no living run has locked."""
    with suppress(OSError), _locked(tempfile.gettempdir(), fcntl.LOCK_EX | fcntl.LOCK_NB):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
