"""Make up arguments for a command from its usage, such as `[-m] [dp] [zone=N]`."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from random import Random

_TOKEN = re.compile(r"\[|\]|[^\s\[\]]+")

Vocabulary = Mapping[str, Sequence[str]]
"""The values for each placeholder of a usage, by its name in lower case."""


def arguments_for(usage: str, vocabulary: Vocabulary, random: Random, optional: float) -> list[str]:
    """Return arguments that fit the usage. Each part in brackets is there with that probability.

    An unknown placeholder becomes 1. A command's complaint about that is worth running too.
    """
    return _filled(iter(_TOKEN.findall(usage)), vocabulary, random, optional)


def _filled(
    tokens: Iterator[str], vocabulary: Vocabulary, random: Random, optional: float
) -> list[str]:
    """Fill in the tokens up to the closing bracket, and choose among their alternatives."""
    alternatives: list[list[str]] = [[]]
    for token in tokens:
        if token == "]":
            break
        if token == "|":
            alternatives.append([])
        elif token == "[":
            words = _filled(tokens, vocabulary, random, optional)
            if random.random() < optional:
                alternatives[-1] += words
        else:
            alternatives[-1] += _words_for(token, vocabulary, random)
    return random.choice(alternatives)


def _words_for(token: str, vocabulary: Vocabulary, random: Random) -> list[str]:
    name = token.strip("<>{}.").lower()
    if name in vocabulary:
        return shlex.split(random.choice(vocabulary[name]))
    key, is_pair, _ = name.partition("=")
    if is_pair:
        return [f"{key}={random.choice(vocabulary.get(f'{key}=', ['1']))}"]
    if "|" in name:
        return [random.choice(name.split("|"))]
    if name.startswith("-"):
        return [name]
    return ["1"] if name else []


def keys_in(words: str) -> dict[str, list[str]]:
    """Read a map's keys from words such as `mode=fast|slow`. A bare key is true or false."""
    pairs = (word.partition("=") for word in words.split())
    return {key: (values or "true|false").split("|") for key, _, values in pairs}
