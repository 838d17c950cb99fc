"""The one place where the words of a command line become values."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from fabricbench.errors import BadInput

ValueCount = int | str | None
"""How many values an option takes, as argparse's `nargs`. None means one."""


class Argument(NamedTuple):
    """One use of an option, such as `--bridges 1-3`, or `-v` with no values."""

    flag: str
    values: tuple[str, ...] = ()

    @property
    def words(self) -> list[str]:
        """The option as it would be typed. pytest could take a lone value for a test's path."""
        if len(self.values) == 1 and self.flag.startswith("--"):
            return [f"{self.flag}={self.values[0]}"]
        return [self.flag, *self.values]


class _Recording(argparse.Action):
    """Keeps every use of an option, where argparse would keep only the last."""

    def __call__(
        self, _: object, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        assert flag
        if isinstance(values, str):
            values = [values]
        namespace.arguments.append(Argument(flag, tuple(values or ())))


class _Parser(argparse.ArgumentParser):
    """A parser that raises `BadInput`, where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise BadInput(message)


def read_arguments(
    words: Sequence[str], flags: Mapping[str, ValueCount], reads_files: bool = False
) -> tuple[list[Argument], list[str]]:
    """Return each use of those flags in the order typed, and all other words as they are.

    With `reads_files`, a word `@FILE` stands for the lines of that file, as it does for pytest.
    """
    parser = _Parser(
        add_help=False, allow_abbrev=False, fromfile_prefix_chars="@" if reads_files else None
    )
    for flag, count in flags.items():
        parser.add_argument(flag, action=_Recording, nargs=count, default=argparse.SUPPRESS)
    namespace, other_words = parser.parse_known_args(words, argparse.Namespace(arguments=[]))
    return namespace.arguments, other_words


def values_of(flag: str, arguments: Iterable[Argument]) -> list[str]:
    """Return the different values that were given to one flag, in the order typed."""
    values = [value for argument in arguments if argument.flag == flag for value in argument.values]
    return list(dict.fromkeys(values))


def words_of(arguments: Iterable[Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]
