"""Read, clean and redact text from outside: a user's file, or what a program printed."""

import json
import os
import re
import stat
from pathlib import Path

from fabricbench.errors import BadInput

COLOUR_OR_MOVE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(rf"{COLOUR_OR_MOVE.pattern}|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SECRET_NAME = re.compile(
    r"(?:token|secret|pass(?:w(?:or)?d|phrase)|credentials?|psk"
    r"|(?:api|access|private|preshared|secret)[-_]?key)\b",
    re.IGNORECASE,
)
HIDDEN = "***"
# In prose these are plain words, so they count only as the name of a variable or an option.
_SHORT_SECRET_NAME = re.compile(
    r"(?i:(?<!by)(?<!com)(?<!ask)pass|(?<![a-z])(?:pw|auth)|(?<=[-_.])pwd"
    r"|(?:secret|passw(?:or)?d)_\w+)\b|_KEY\b"
)
_ANY_NAME = rf"(?:(?i:{SECRET_NAME.pattern})|{_SHORT_SECRET_NAME.pattern})"
# A secret follows `NAME=`, `"name": `, `--name ` or the scheme of an HTTP header.
_NAMED_SECRET = re.compile(
    rf"""((?:{_ANY_NAME}"?=|(?i:{SECRET_NAME.pattern})"?: ?|(?<![\w-])--?[\w-]*{_ANY_NAME} +(?!-)"""
    r"""|\b(?i:bearer|authorization: basic) |\bsshpass -p ?))"""
    r"""(?:(["']).*?\2|["']?[^\s&;,"]+)"""
)
_LOGIN_IN_URL = re.compile(
    r"(?<=://)[^/\s:@]*:(?:(?!://)\S)+(?=@)"  # a user and a password, which may hold / and @
    r"|(?<=://)(?<!ssh://)(?<!docker://)[^/\s]+(?=@)"  # a token alone; an end's user is no secret
    r"|(?<![\w.:/-])(?!git:)[\w.-]+:[^\s/@:]+(?=@(?!sha256:)\w)"  # user:password@host
)
_SHORTEST_SECRET = 8


def redacted(text: str) -> str:
    """Hide logins, values that are named as secrets, and the values of secret variables."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and is_secret_name(name):
            text = text.replace(value, HIDDEN)
    return _NAMED_SECRET.sub(rf"\1\2{HIDDEN}\2", _LOGIN_IN_URL.sub(HIDDEN, text))


def is_secret_name(name: str) -> bool:
    """Tell whether a variable, an option or a label of that name holds a secret."""
    return bool(SECRET_NAME.search(name.replace("_", "-")) or _SHORT_SECRET_NAME.search(name))


def printable(text: str) -> str:
    """Remove colours and other control characters, which a terminal would obey."""
    return _CONTROL.sub("", text)


def read_text(path: Path, most_mib: int) -> str:
    """Read a user's text file, and refuse with a plain reason whatever is not one."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
        if status.st_size > most_mib << 20:
            raise BadInput(f"{path} is larger than {most_mib} MiB")
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))  # PowerShell writes UTF-16
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path}: line {line} is not {error.encoding.upper()} text; save the file as UTF-8"
        ) from None
