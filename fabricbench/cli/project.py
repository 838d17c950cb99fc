"""`fabricbench.toml`: a project's defaults for `gate` and `bisect`."""

import difflib
import os
import shlex
import sys
import tomllib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.arguments import Argument, words_of
from fabricbench.model.options import OPTIONS, Option, Options
from fabricbench.model.run_description import RunDescription
from fabricbench.model.secrets import redacted_command
from fabricbench.model.text import read_text
from fabricbench.revisions.git import is_our_user, is_safe_directory

NAME = "fabricbench.toml"
# The file also takes pytest's -k, and the sizes of the bundled gate's fabrics.
_KEYWORD = Option("-k", "value", None, None, project_key="text")
_SUITE_OPTIONS = [
    Option(flag, "list", None, None, project_key="text")
    for flag in ("--bridges", "--flows", "--ports", "--services")
]
_OPTIONS_BY_KEY = {
    option.flag.lstrip("-"): option
    for option in (*OPTIONS.values(), _KEYWORD, *_SUITE_OPTIONS)
    if option.project_key
}


def with_defaults(run: RunDescription, ignored_flags: Collection[str] = ()) -> RunDescription:
    """Give each option that was not typed its value from the project's file, if there is one."""
    file = _find(Path.cwd())
    if file is None:
        return run
    _require_trusted(file)
    suite_flags = {option.flag for option in _SUITE_OPTIONS}
    typed_flags = run.options.flags | {flag for flag in suite_flags if run.has_suite_option(flag)}
    defaults = []
    keyword = ""
    for argument in _read(file):
        if argument.flag == _KEYWORD.flag:
            (keyword,) = argument.values
        elif argument.flag not in typed_flags and argument.flag not in ignored_flags:
            defaults.append(argument)
    _announce(file, defaults, keyword)
    suite_defaults = [argument for argument in defaults if argument.flag in suite_flags]
    return replace(
        run,
        options=run.options.over(Options.from_arguments(defaults)),
        pytest_arguments=(*words_of(suite_defaults), *run.pytest_arguments),
        default_keyword=keyword,
        project_file=str(file),
        flags_from_project=tuple(argument.flag for argument in defaults),
    )


def _announce(file: Path, defaults: list[Argument], keyword: str) -> None:
    if defaults:
        print(f"From {file}: {shlex.join(redacted_command(words_of(defaults)))}", file=sys.stderr)
    if keyword:
        print(f"From {file}, unless you select tests: -k {shlex.quote(keyword)}", file=sys.stderr)


def _find(here: Path) -> Path | None:
    """Look in this folder, and in those above it within the same repository.

    A file any further up could be a stranger's, and it names a command to run.
    """
    top = _top_of_repository(here)
    for folder in (here, *here.parents):
        if folder.is_relative_to(top) and os.path.lexists(folder / NAME):
            return folder / NAME
    return None


def _top_of_repository(folder: Path) -> Path:
    """Return the top of the git repository around a folder, or that folder if there is none."""
    for above in (folder, *folder.parents):
        if (above / ".git").exists():
            return above
    return folder


def _require_trusted(file: Path) -> None:
    """Apply git's rule for ownership, since the file names a command and can loosen the gate."""
    owners = {file.lstat().st_uid}
    if file.exists():  # a link's end counts too
        owners.add(file.stat().st_uid)
    folder_owner = file.parent.stat().st_uid
    if folder_owner != 0:  # who could swap the file; root always can
        owners.add(folder_owner)
    strangers = sorted(owner for owner in owners if not is_our_user(owner))
    # As for git, it is the top of the repository that is declared safe.
    top = _top_of_repository(file.parent)
    if strangers and not is_safe_directory(top):
        raise BadInput(
            f"{file} or its folder is owned by another user (uid {strangers[0]}), who could make "
            "it run any command. If you trust that user, type: "
            f"git config --global --add safe.directory {shlex.quote(str(top))}"
        )


def _read(file: Path) -> list[Argument]:
    """Return the arguments that the file's keys stand for."""
    try:
        settings = tomllib.loads(read_text(file, most_mib=1))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file}: {error}") from None
    arguments = []
    for key, value in settings.items():
        option = _option_of(file, key)
        texts = _texts_of(file, key, option, value)
        if option.project_key == "path":
            texts = [_starting_at(file.parent, option, text) for text in texts]
        if option.kind != "repeatable":
            texts = [",".join(texts)]
        arguments += [Argument(option.flag, (text,)) for text in texts]
    return arguments


def _option_of(file: Path, key: str) -> Option:
    name = key.replace("_", "-")
    if name in _OPTIONS_BY_KEY:
        return _OPTIONS_BY_KEY[name]
    similar = difflib.get_close_matches(name, _OPTIONS_BY_KEY, 1)
    advice = f"is it {similar[0]}?" if similar else f"the keys are {', '.join(_OPTIONS_BY_KEY)}"
    raise BadInput(f"{file}: there is no key {key!r}; {advice}")


def _texts_of(file: Path, key: str, option: Option, value: object) -> list[str]:
    """Return a key's value, or each item of its list or table, as it would be typed."""
    if isinstance(value, dict) and option.kind == "repeatable":
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list) and option.flag == "--build":
        value = shlex.join(map(str, value))
    items = value if isinstance(value, list) else [value]
    if not items or not all(type(item) in (str, int, float) for item in items):
        raise BadInput(f"{file}: {key} takes a text, a number or a list of them")
    if option.project_key == "path" and not all(isinstance(item, str) for item in items):
        raise BadInput(f"{file}: write {key} in quotes")
    return [str(item) for item in items]


def _starting_at(folder: Path, option: Option, text: str) -> str:
    """Make a path absolute if it exists in `folder`, so that it holds wherever the user is."""
    before_path, path = "", text
    if option.flag == "--against":
        key, equals, path = text.partition("=")
        before_path = key + equals
    if path and os.path.lexists(folder / path):
        return f"{before_path}{folder / path}"
    if option.flag == "--build":
        program, _, arguments = text.partition(" ")
        if "/" in program and os.path.lexists(folder / program):
            return f"{shlex.quote(str(folder / program))} {arguments}"
    return text
