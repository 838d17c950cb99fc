"""Build a revision with the user's command, once."""

import fcntl
import hashlib
import json
import logging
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
from fabricbench.errors import BadInput, Refusal
from fabricbench.host.disk import naming_a_full_disk
from fabricbench.host.lock import machine_lock
from fabricbench.host.packages import extract, packages_named
from fabricbench.model.secrets import redacted_build, without_secrets_of
from fabricbench.model.text import printable
from fabricbench.revisions import supervisor, surroundings
from fabricbench.revisions.command import BuildCommand
from fabricbench.revisions.repository import Revision

_SIZE_FILE = "bytes"
"""The file with a build's size. It is written last, so it shows that the build is whole."""
_LOG = "build.log"
_TEMPORARY = "tmp"
_LAST_BYTES_OF_A_LOG = 1 << 16


class BuildFailed(BadInput):
    """The user's command has failed on a revision. A bisection goes on without that one."""


@dataclass(frozen=True)
class Builder:
    """Builds revisions into the cache, and keeps the cache to its size."""

    command: BuildCommand
    most_bytes: int
    """The most room that all cached builds together may take."""

    @contextmanager
    def built(self, revision: Revision, product: str) -> Iterator[Path]:
        """Yield the build's prefix, or its tree if it installs nothing. It stays while in use."""
        user = revision.repository.user
        folder = user.cache / "builds" / self._key(revision, product)
        with ExitStack() as undo:
            with _writing_into(folder.parent):
                user.make_folder(folder.parent)
                lock = _open_lock(folder)
                undo.callback(os.close, lock)
                user.take(Path(f"{folder}.lock"))
            fcntl.flock(lock, fcntl.LOCK_SH)
            if not self._build_if_missing(revision, product, folder):
                _say(f"Reusing the build of {revision} in {folder}")
            os.utime(folder / _SIZE_FILE)  # its date is that of the last use
            has_installed = any((folder / "prefix").iterdir())
            yield folder / ("prefix" if has_installed else "tree")

    def _key(self, revision: Revision, product: str) -> str:
        """Return a digest of all that decides what the build makes."""
        contents = self.command.contents(revision)
        texts = [*self.command.words, *contents]
        variables = surroundings.deciding_variables(revision.repository.user.environment)
        compilers = surroundings.compilers(variables, texts)
        parts = revision.fingerprint, product, self.command.words, contents, variables, compilers
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]

    def _build_if_missing(self, revision: Revision, product: str, folder: Path) -> bool:
        """Return whether the revision had to be built."""
        if (folder / _SIZE_FILE).exists():
            return False
        with machine_lock(_say):  # so no run measures, and no other builds
            if (folder / _SIZE_FILE).exists():
                return False
            shutil.rmtree(folder, ignore_errors=True)
            try:
                with _writing_into(folder.parent):
                    self._build(revision, product, folder)
            except Refusal:  # only the log is of any use, and the rest may fill the disk
                (folder / _SIZE_FILE).unlink(missing_ok=True)
                for name in ("tree", "prefix", _TEMPORARY):
                    shutil.rmtree(folder / name, ignore_errors=True)
                raise
            self._make_room(folder.parent)
        return True

    def _build(self, revision: Revision, product: str, folder: Path) -> None:
        """Build in the folder where it will stay, since programs remember their prefix."""
        tree, prefix = folder / "tree", folder / "prefix"
        user = revision.repository.user
        user.make_folder(prefix)
        user.make_folder(folder / _TEMPORARY)
        _announce_wait(f"Building {revision}; the log is {folder / _LOG}")
        start = time.monotonic()
        revision.copy_to(tree)
        words = self.command.moved_to(tree, revision)
        user.take(tree)
        if self._key(revision, product) != folder.name:  # as while another run had the machine
            raise BadInput(
                "the working tree, the build script or a compiler has changed meanwhile: "
                "run it again"
            )
        status = _run(words, revision, product, folder)
        if status != 0:
            raise BuildFailed(self._failure(revision, status, folder / _LOG))
        shutil.rmtree(folder / _TEMPORARY, ignore_errors=True)
        if any(prefix.iterdir()):
            shutil.rmtree(tree, ignore_errors=True)
        packages = packages_named(str(prefix))
        if packages:  # unpacked here, they count towards the cache's size
            extract(packages, prefix)
            for package in [*prefix.glob("*.deb"), *prefix.glob("*.rpm")]:
                package.unlink()
            user.take(prefix)
        size = sum(file.lstat().st_blocks * 512 for file in folder.rglob("*"))
        (folder / _SIZE_FILE).write_text(str(size))
        user.take(folder / _SIZE_FILE)
        _say(f"Built in {time.monotonic() - start:.0f} s")

    def _failure(self, revision: Revision, status: int, log: Path) -> str:
        """Return the message for a failed build, with the end of its log and no secrets."""
        command = redacted_build(shlex.join(self.command.words))
        heading = f"{command} fails on {revision}, with status {status}. The end of {log}:"
        end = printable(log.read_bytes()[-_LAST_BYTES_OF_A_LOG:].decode(errors="replace"))
        return with_log(heading, without_secrets_of(self.command.words, end))

    def _make_room(self, cache: Path) -> None:
        """Remove what a killed build has left, and the least recently used beyond the size."""
        folders = [folder for folder in cache.iterdir() if folder.is_dir()]
        kept_bytes = 0
        for folder in sorted(folders, key=_last_use, reverse=True):
            size_file = folder / _SIZE_FILE
            is_whole = size_file.exists()
            size = int(size_file.read_text() or 0) if is_whole else 0
            is_abandoned = not is_whole and (folder / "tree").exists()
            is_unwanted = is_abandoned or kept_bytes + size > self.most_bytes
            if not (is_unwanted and _remove_if_unused(folder)):
                kept_bytes += size


def _last_use(folder: Path) -> float:
    size_file = folder / _SIZE_FILE
    return size_file.stat().st_mtime if size_file.exists() else 0


def _run(words: list[str], revision: Revision, product: str, folder: Path) -> int:
    """Run the command in the folder's tree, and return its exit status."""
    tree = str(folder / "tree")
    user = revision.repository.user
    as_user = user.running(
        PREFIX=str(folder / "prefix"),
        FABRICBENCH_PRODUCT=product,
        PWD=tree,  # make takes it as it is, and ours may be the user's checkout
        TMPDIR=str(folder / _TEMPORARY),  # a killed compiler leaves its files there
        # Each revision has a folder of its own, which ccache would otherwise hash.
        CCACHE_BASEDIR=str(folder),
        CCACHE_NOHASHDIR="1",
    )
    popen_arguments = json.dumps({"args": words, "cwd": tree, **as_user})
    with (
        (folder / _LOG).open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
            start_new_session=True,  # what kills our process group must spare it
        ) as supervising,
    ):
        user.take(folder / _LOG)
        assert supervising.stdin
        print(popen_arguments, file=supervising.stdin, flush=True)
        return supervising.wait()


@contextmanager
def _writing_into(cache: Path) -> Iterator[None]:
    """Turn a failed write into a refusal that says how to move the cache."""
    try:
        with naming_a_full_disk(cache):
            yield
    except OSError as error:
        raise BadInput(f"cannot write the cache (set XDG_CACHE_HOME): {error}") from None


def _open_lock(folder: Path) -> int:
    return os.open(f"{folder}.lock", os.O_RDONLY | os.O_CREAT, 0o644)


def _remove_if_unused(folder: Path) -> bool:
    """Remove a build unless a run holds its lock, and return whether it is gone."""
    with ExitStack() as undo:
        lock = _open_lock(folder)
        undo.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (folder / _SIZE_FILE).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        return True


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _announce_wait(text: str) -> None:
    """Say why nothing will happen for a while, also to a command that runs us as its child."""
    _say(text)
    logging.getLogger(__name__).info(text)
