"""`fabricbench.toml`: a project's defaults for `gate` and `bisect`."""

import difflib
import os
import shlex
import sys
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path

from fabricbench.cli.arguments import has_selection
from fabricbench.errors import BadInput
from fabricbench.model.secrets import redacted_command
from fabricbench.model.text import read_text
from fabricbench.revisions.git import is_our_user, is_safe_directory

NAME = "fabricbench.toml"
_PATHS = ("repo", "build", "ovs", "ovn", "kernel", "tune", "against", "limits", "replay", "cni")
_REPEATED = ("against", "label")
_KEYS = (
    *_PATHS,
    *("k", "cache-size", "label", "from", "to", "dport", "metrics", "ip", "directions"),
    *("tolerance", "budget", "precision", "soak", "explain", "datapath", "clock"),
    *("bridges", "flows", "ports", "tune-timeout"),
)


def with_defaults(
    arguments: list[str], but: Collection[str] = (), others: list[str] | None = None
) -> list[str]:
    """Those of the file in this folder, or in one above it within the same repository. `others`
    are the arguments that may select tests, if not all may."""
    if {"-h", "--help"}.intersection(arguments) or not (file := _find(Path.cwd())):
        return arguments
    _require_trusted(file)
    try:
        stated = tomllib.loads(read_text(file, most_mib=1))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file}: {error}") from None
    typed = {each[2:].partition("=")[0] for each in arguments if each.startswith("--")}
    typed |= {*but, *["k"] * has_selection(arguments if others is None else others)}
    options = [k for key, value in stated.items() for k in _options(file, key, value)]
    defaults = [each for key, each in options if key not in typed]
    if defaults:
        print(f"From {file}: {shlex.join(redacted_command(defaults))}", file=sys.stderr)
    return [*arguments, f"--project-file={file}", *defaults]


def _find(here: Path) -> Path | None:
    """Not any further up, where it could be a stranger's, and names a command to run."""
    above = [here, *here.parents]
    depth = next((n for n, each in enumerate(above) if (each / ".git").exists()), 0)
    return next((each / NAME for each in above[: depth + 1] if os.path.lexists(each / NAME)), None)


def _require_trusted(file: Path) -> None:
    """Apply git's rule for ownership, since the file names a command and can loosen the gate."""
    owners = {file.lstat().st_uid}
    if file.exists():  # a link's end counts too
        owners.add(file.stat().st_uid)
    if folder_owner := file.parent.stat().st_uid:  # who could swap the file; root always can
        owners.add(folder_owner)
    strangers = sorted(owner for owner in owners if not is_our_user(owner))
    # As for git, it is the top of the repository that is declared safe.
    top = next((folder for folder in file.parents if (folder / ".git").exists()), file.parent)
    if strangers and not is_safe_directory(top):
        raise BadInput(
            f"{file} or its folder is owned by another user (uid {strangers[0]}), who could make "
            "it run any command. If you trust that user, type: "
            f"git config --global --add safe.directory {shlex.quote(str(top))}"
        )


def _options(file: Path, written: str, value: object) -> Iterator[tuple[str, str]]:
    if (key := written.replace("_", "-")) not in _KEYS:
        close = difflib.get_close_matches(key, _KEYS, 1)
        advice = f"is it {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
        raise BadInput(f"{file}: there is no key {written!r}; {advice}")
    if isinstance(value, dict) and key in _REPEATED:
        value = [f"{name}={each}" for name, each in value.items()]
    if key == "build" and isinstance(value, list):
        value = shlex.join(map(str, value))
    items = value if isinstance(value, list) else [value]
    if not items or not all(type(each) in (str, int, float) for each in items):
        raise BadInput(f"{file}: {written} takes a text, a number or a list of them")
    if key in _PATHS and not all(isinstance(each, str) for each in items):
        raise BadInput(f"{file}: write {written} in quotes")
    texts = [_located(file.parent, key, str(each)) for each in items]
    for text in texts if key in _REPEATED else [",".join(texts)]:
        yield key, f"-k{text}" if key == "k" else f"--{key}={text}"


def _located(folder: Path, key: str, text: str) -> str:
    """A path starts at the file, wherever the command is typed."""
    if key not in _PATHS:
        return text
    name, equals, path = text.partition("=") if key == "against" else ("", "", text)
    if path and os.path.lexists(folder / path):
        return f"{name}{equals}{folder / path}"
    program, _, rest = path.partition(" ")
    is_script = key == "build" and "/" in program and os.path.lexists(folder / program)
    return f"{shlex.quote(str(folder / program))} {rest}" if is_script else text
