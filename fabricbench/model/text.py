"""Text that comes from outside: a user's file, or what a program printed."""

import json
import re
import stat
from pathlib import Path

from fabricbench.errors import BadInput

_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without colours and other control characters, which a terminal would obey."""
    return _CONTROL.sub("", text)


def read_text(path: Path, most_mib: int) -> str:
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise BadInput(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
        if found.st_size > most_mib << 20:
            raise BadInput(f"{path} is larger than {most_mib} MiB")
        saved = path.read_bytes()
        return saved.decode(json.detect_encoding(saved))  # PowerShell writes UTF-16
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path}: line {line} is not {error.encoding.upper()} text; save the file as UTF-8"
        ) from None
