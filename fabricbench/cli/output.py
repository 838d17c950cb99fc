"""The files that commands write."""

from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.ownership import write_atomically


def write(path: Path, text: str) -> None:
    """Write a file whole or not at all, and tell the user."""
    try:
        write_atomically(path, text)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}")
