"""The cache holds folders that are made once, and are either whole or absent."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.disk import naming_a_full_disk


def cache_home() -> Path:
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    except RuntimeError:
        raise MissingPrerequisite("this user has no home for a cache: set XDG_CACHE_HOME") from None
    return home.resolve() / "fabricbench"


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder `kind/key`, and call `fill` to write it if it is not there yet."""
    folder = cache_home() / kind / key
    try:
        if not folder.is_dir():
            with naming_a_full_disk(folder.parent):
                _fill_atomically(folder, fill)
    except OSError as error:
        raise FabricError(f"cannot write the cache (set XDG_CACHE_HOME): {error}") from error
    return folder


def _fill_atomically(folder: Path, fill: Callable[[Path], None]) -> None:
    """Fill a staging folder and then rename it, so that no run ever sees half of the content."""
    cache = folder.parent
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{folder.name}.lock").open("w") as lock:
        # The holder's own deadlines bound this wait, and its death frees the lock.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.is_dir():
            return
        prefix = f"{folder.name}.partial-"
        for abandoned in cache.glob(f"{prefix}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=cache) as staging:
            content = Path(staging, "content")
            content.mkdir()
            with naming_a_full_disk(cache):  # before the half that was written is removed
                fill(content)
            content.rename(folder)
