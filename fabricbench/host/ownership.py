"""What a run writes under sudo belongs to the user who typed it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def give_to_user(path: Path) -> None:
    """Under sudo, give a file or a whole folder to the user who typed the command."""
    user = os.environ.get("SUDO_UID")
    group = os.environ.get("SUDO_GID")
    if user and group and os.geteuid() == 0 and path.exists():
        for entry in (path, *path.rglob("*")):
            os.chown(entry, int(user), int(group), follow_symlinks=False)


@contextmanager
def giving_new_paths_to_user(path: Path) -> Iterator[None]:
    """Give the user `path` and its parents, as far as this block creates them.

    Whatever was there before keeps its owner.
    """
    missing = [entry for entry in (path, *path.parents) if not os.path.lexists(entry)]
    try:
        yield
    finally:
        if missing:
            give_to_user(missing[-1])


def make_folder(folder: Path, exist_ok: bool = True) -> None:
    """Make a folder and its missing parents, and give them to the user."""
    with giving_new_paths_to_user(folder):
        folder.mkdir(parents=True, exist_ok=exist_ok)


def make_results_folder(folder: Path, is_named_by_user: bool) -> None:
    """Make the folder for results, and hide it from `git status` unless the user named it.

    A user may want to commit a folder that they chose.
    """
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
