"""Hide secrets in what a user types or commits.

The structure of such text is known, so more can be found in it than in a program's output.
"""

import re
import shlex
from collections.abc import Sequence

from fabricbench.model.text import HIDDEN, is_secret_name, redacted

_SPEAKS_OF_A_SECRET = re.compile(
    r"pass(w(or)?d|phrase|code)|secret|credential|\b(pwd?|psk|token|(api|access|private).?key)\b",
    re.IGNORECASE,
)
_MAY_TAKE_A_PASSWORD = ("-p", "-P")
_TAKES_A_LOGIN = ("-u", "--user")
_SHORTEST_ECHO = 4  # to hide a shorter value wherever it occurs would garble a log


def redacted_prose(text: str) -> str:
    """Hide a whole sentence if it speaks of a secret, since no rule can tell which word that is."""
    return HIDDEN if _SPEAKS_OF_A_SECRET.search(text) else redacted(text)


def redacted_label(key: str, value: str) -> str:
    """Return the value of a --label, or stars if its key or its words suggest a secret."""
    if is_secret_name(key) or key.lower().endswith("key"):
        return HIDDEN
    return redacted_prose(value) if " " in value else redacted(value)


def redacted_build(command: str) -> str:
    """Return the value of --build, as it was typed unless it holds a secret."""
    try:
        words = shlex.split(command)
    except ValueError:  # a script's name may hold a quote
        return redacted(command)
    shown = _redacted_words(words)
    return redacted(command if shown == words else shlex.join(shown))


def redacted_command(words: Sequence[str]) -> list[str]:
    """Return fabricbench's own command line, as it may be stored."""
    shown = []
    for previous, word in zip(["", *words], words, strict=False):
        option, equals, value = word.partition("=")
        if previous in ("--build", "--label"):
            shown.append(_redacted_value(previous, word))
        elif equals and option.startswith("--"):
            shown.append(f"{option}={_redacted_value(option, value)}")
        else:
            shown.append(HIDDEN if _is_secret_option(previous) else redacted(word))
    return shown


def without_secrets_of(words: Sequence[str], output: str) -> str:
    """Hide the secrets of a build's command wherever its output repeats them, as `set -x` does."""
    for word, shown in zip(words, _redacted_words(words), strict=True):
        if shown == word:
            continue
        for secret in _hidden_parts(word, shown):
            if len(secret) >= _SHORTEST_ECHO:
                output = output.replace(secret, HIDDEN)
    return output


def _hidden_parts(word: str, shown: str) -> list[str]:
    """Return what the stars in `shown` stand for, and the password of each `user:password`."""
    pattern = re.escape(shown).replace(re.escape(HIDDEN), "(.+)")
    match = re.fullmatch(pattern, word, re.DOTALL)
    if not match:
        return []
    passwords = [part.partition(":")[2] for part in match.groups()]
    return [*match.groups(), *passwords]


def _redacted_value(option: str, value: str) -> str:
    """Return the value of one of fabricbench's own options, without secrets."""
    if option == "--build":
        return redacted_build(value)
    if option == "--label":
        key, equals, text = value.partition("=")
        return f"{key}={redacted_label(key.strip(), text)}" if equals else redacted_prose(value)
    return HIDDEN if is_secret_name(option) else redacted(value)


def _redacted_words(words: Sequence[str]) -> list[str]:
    """Return the words of any program's command line, without secrets."""
    shown = []
    for previous, word in zip(["", *words], words, strict=False):
        name, equals, _ = word.partition("=")
        if _is_secret_option(previous) or previous in _MAY_TAKE_A_PASSWORD:
            shown.append(HIDDEN)
        elif previous in _TAKES_A_LOGIN and ":" in word:
            shown.append(f"{word.partition(':')[0]}:{HIDDEN}")
        elif equals and is_secret_name(name) and " " not in name:
            shown.append(f"{name}={HIDDEN}")
        else:
            shown.append(redacted(word))
    return shown


def _is_secret_option(word: str) -> bool:
    return bool(re.fullmatch(r"--?[\w-]+", word)) and is_secret_name(word)
