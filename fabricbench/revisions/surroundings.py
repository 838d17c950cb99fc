"""What decides a build's outcome besides its sources: its variables and its compilers."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

# A script may read any variable, so all count but those known to describe a login, a terminal, a
# CI job or our own run. One that is missing here costs a needless build, never a stale one.
_OF_A_SESSION = re.compile(
    r"""
    _ | (OLD)?PWD | SHLVL | SHELL | MAIL | USER | LOGNAME | HOSTNAME | PS\d | HIST\w+ | GPG_\w+
    | (SSH|SUDO|XDG|DBUS|SYSTEMD|MOTD)_\w+ | INVOCATION_ID | JOURNAL_STREAM | LANG(UAGE)? | LC_\w+
    | \w*TERM | TERM(CAP|INFO|_\w+) | TMUX\w* | STY | WINDOW(ID)? | COLUMNS | LINES | LS_COLORS
    | \w*DISPLAY | XAUTHORITY | (GNOME|KONSOLE|KITTY|ALACRITTY|VSCODE|VTE|WSL|WT)_\w+
    | CI | (CI|GITHUB|GITLAB|ACTIONS|RUNNER|JENKINS|HUDSON|BUILDKITE|RUN)_\w+ | EXECUTOR_NUMBER
    | BUILD_(ID|NUMBER|TAG|URL|DISPLAY_NAME) | GIT_(COMMIT|PREVIOUS_\w+)
    | PYTEST_\w+ | FABRICBENCH_LAUNCHER
    """,
    re.VERBOSE,
)
_COMPILER = re.compile(
    r"(.+-)?(cc|c\+\+|gcc|g\+\+|clang(\+\+)?|icx|rustc|as|ld(\.\w+)?)(-?\d[\d.]*)?"
)
_NAMES_A_COMPILER = re.compile(r"(HOST)?(CC|CXX|LD|AS)")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.}])/[\w.+/-]+")


def deciding_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that could change what a build makes, sorted by name."""
    names = sorted(name for name in environment if not _OF_A_SESSION.fullmatch(name))
    return {name: environment[name] for name in names}


def compilers(variables: Mapping[str, str], texts: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Return the size and date of each compiler, assembler and linker that a build can reach.

    They are sought on the PATH, and at each path in the variables and in `texts`, which are the
    build's command and scripts.
    """
    folders = set(os.get_exec_path(variables))
    for text in (*variables.values(), *texts):
        for path in _ABSOLUTE_PATH.findall(text):
            folders |= {path, str(Path(path).parent)}
    programs: set[Path] = set()
    for folder in map(Path, folders):
        with suppress(OSError):  # most of those paths are no folders
            programs |= {file for file in folder.iterdir() if _COMPILER.fullmatch(file.name)}
    for name, text in variables.items():
        if _NAMES_A_COMPILER.fullmatch(name):
            programs |= {Path(path) for path in map(shutil.which, text.split()) if path}
    stamps = {}
    for program in sorted(programs):
        with suppress(OSError):  # a link may dangle
            if program.is_file():
                stamps[str(program)] = program.stat().st_size, program.stat().st_mtime_ns
    return stamps
