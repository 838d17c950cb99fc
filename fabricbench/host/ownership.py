"""What a run writes under sudo belongs to the user who typed it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def give_to_user(path: Path) -> None:
    user, group = os.environ.get("SUDO_UID"), os.environ.get("SUDO_GID")
    if user and group and os.geteuid() == 0 and path.exists():
        for each in (path, *path.rglob("*")):
            os.chown(each, int(user), int(group), follow_symlinks=False)


@contextmanager
def giving_what_is_new(path: Path) -> Iterator[None]:
    """If `path` or its parents come to exist meanwhile. What was there keeps its owner."""
    missing = [each for each in (path, *path.parents) if not os.path.lexists(each)]
    try:
        yield
    finally:
        if missing:
            give_to_user(missing[-1])


def make_folder(folder: Path, exist_ok: bool = True) -> None:
    """With its missing parents."""
    with giving_what_is_new(folder):
        folder.mkdir(parents=True, exist_ok=exist_ok)


def make_results_folder(folder: Path, is_named_by_user: bool) -> None:
    """Keep a folder of our own choice out of `git status`. A user may want to commit theirs."""
    make_folder(folder)
    if not is_named_by_user:
        write_atomically(folder / ".gitignore", "# Written by fabricbench.\n*\n")


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        give_to_user(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
