"""Text that comes from outside: a user's file, or what a program printed."""

import json
import os
import re
import stat
from pathlib import Path

from fabricbench.errors import BadInput

_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SECRET_NAME = re.compile(
    r"(?:token|secret|passw(?:or)?d|credentials?|psk|(?:api|access|private|preshared)[-_]?key)\b",
    re.IGNORECASE,
)
HIDDEN = "***"
_LOGIN_IN_URL = re.compile(r"(?<=://)(?<!ssh://)(?<!docker://)[^/\s]+(?=@)")
_NAMED_SECRET = re.compile(
    rf"""({SECRET_NAME.pattern}"?(?:=|: ?)"?|\bBearer )[^\s&;,"]+""", re.IGNORECASE
)
_SHORTEST_SECRET = 8


def redacted(text: str) -> str:
    """Without the logins of URLs, values named as secrets, and those of such variables."""
    for name, value in os.environ.items():
        is_secret = SECRET_NAME.search(name.replace("_", "-")) or name.endswith("_KEY")
        if is_secret and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, HIDDEN)
    return _NAMED_SECRET.sub(rf"\1{HIDDEN}", _LOGIN_IN_URL.sub(HIDDEN, text))


def may_be_secret(key: str, value: str) -> bool:
    is_named_so = SECRET_NAME.search(re.sub(r"s?(_|$)", "-", key)) or "auth" in key.lower()
    return bool(is_named_so or _NAMED_SECRET.search(value) or _LOGIN_IN_URL.search(value))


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
