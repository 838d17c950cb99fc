"""Build a revision with the user's command, once."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fabricbench.agent.program import with_log
from fabricbench.errors import BadInput
from fabricbench.host.caller import caller
from fabricbench.host.lock import machine_lock
from fabricbench.host.ownership import give_to_user, make_folder
from fabricbench.host.packages import extract, packages_named
from fabricbench.model.text import printable
from fabricbench.revisions.repository import Revision

_WHOLE, _LOG = "bytes", "build.log"
# Its input ends when we do, however that is. Then all that the build has started is killed.
_WATCHED = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-'
_LAST_BYTES_OF_A_LOG = 1 << 16


class BuildFailed(BadInput):
    """A bisection goes on without that revision."""


@dataclass(frozen=True)
class Builder:
    command: tuple[str, ...]
    most_bytes: int
    """Of all cached builds together."""

    @contextmanager
    def built(self, revision: Revision, product: str) -> Iterator[Path]:
        """Its prefix or tree, which stays in the cache for as long as this is open."""
        folder = caller().cache / "builds" / self._key(revision, product)
        try:
            make_folder(folder.parent)
            held = os.open(f"{folder}.lock", os.O_RDONLY | os.O_CREAT, 0o644)
        except OSError as error:
            raise BadInput(f"cannot write the cache (set XDG_CACHE_HOME): {error}") from None
        try:
            give_to_user(Path(f"{folder}.lock"))
            fcntl.flock(held, fcntl.LOCK_SH)
            if not (folder / _WHOLE).exists():
                with machine_lock(_say):  # so no run measures, and no other builds
                    if not (folder / _WHOLE).exists():
                        self._build(revision, product, folder)
                        self._make_room(folder.parent)
            os.utime(folder / _WHOLE)
            yield folder / ("prefix" if any((folder / "prefix").iterdir()) else "tree")
        finally:
            os.close(held)

    def _key(self, revision: Revision, product: str) -> str:
        words = [
            Path(each).read_bytes() if each.startswith("/") and Path(each).is_file() else each
            for each in self.command
        ]
        parts = revision.fingerprint, product, words
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]

    def _build(self, revision: Revision, product: str, folder: Path) -> None:
        """In place, since programs remember their prefix. Its size is written last."""
        tree, prefix, log = folder / "tree", folder / "prefix", folder / _LOG
        shutil.rmtree(folder, ignore_errors=True)
        make_folder(prefix)
        _say(f"Building {revision}; the log is {log}")
        start = time.monotonic()
        revision.copy_to(tree)
        if self._key(revision, product) != folder.name:  # as while another run had the machine
            raise BadInput(
                "the working tree or the build script has changed meanwhile: run it again"
            )
        variables = {"PREFIX": str(prefix), "FABRICBENCH_PRODUCT": product}
        with log.open("wb") as output:
            give_to_user(log)
            with subprocess.Popen(
                ["sh", "-c", _WATCHED, "build", *self.command],
                cwd=tree,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **caller().running(**variables),
            ) as build:
                status = build.wait()
        if status or any(prefix.iterdir()):
            shutil.rmtree(tree, ignore_errors=True)
        if status:
            shutil.rmtree(prefix, ignore_errors=True)
            heading = f"{shlex.join(self.command)} fails on {revision}, with status {status}."
            end = log.read_bytes()[-_LAST_BYTES_OF_A_LOG:].decode(errors="replace")
            raise BuildFailed(with_log(f"{heading} The end of {log}:", printable(end)))
        if packages := packages_named(str(prefix)):  # here they count towards the cache's size
            extract(packages, prefix)
            for each in [*prefix.glob("*.deb"), *prefix.glob("*.rpm")]:
                each.unlink()
            give_to_user(prefix)
        size = sum(each.lstat().st_blocks * 512 for each in folder.rglob("*"))
        (folder / _WHOLE).write_text(str(size))
        give_to_user(folder / _WHOLE)
        _say(f"Built in {time.monotonic() - start:.0f} s")

    def _make_room(self, cache: Path) -> None:
        """What was used longest ago goes first. So does what a killed or failed build has left."""
        marks = [each / _WHOLE for each in cache.iterdir() if each.is_dir()]
        total = 0
        for mark in sorted(marks, key=lambda k: -k.stat().st_mtime if k.exists() else 0):
            total += (size := int(mark.read_text() or 0) if mark.exists() else 0)
            is_abandoned = not mark.exists() and (mark.parent / "tree").exists()
            if (total > self.most_bytes or is_abandoned) and _removed(mark.parent):
                total -= size


def _removed(folder: Path) -> bool:
    """Unless a run uses it."""
    with ExitStack() as undo:
        undo.callback(os.close, held := os.open(f"{folder}.lock", os.O_RDONLY | os.O_CREAT, 0o644))
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (folder / _WHOLE).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        return True


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
