"""Temporary folders. Those that a killed run leaves are removed by the next."""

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
    with _locked(tempfile.gettempdir(), fcntl.LOCK_SH):  # no sweep comes between these two
        folder = tempfile.mkdtemp(prefix=_PREFIX)
        held = os.open(folder, os.O_RDONLY)
        fcntl.flock(held, fcntl.LOCK_EX)
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder)
        os.close(held)


def remove_abandoned() -> None:
    """A folder is locked for as long as its run lives."""
    with suppress(OSError), _locked(tempfile.gettempdir(), fcntl.LOCK_EX | fcntl.LOCK_NB):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
