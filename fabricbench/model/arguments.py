"""A command line, as a list."""

from collections.abc import Collection, Sequence


def without(options: Collection[str], command: list[str]) -> list[str]:
    """Each of `options` takes a value."""
    kept, arguments = [], iter(command)
    for argument in arguments:
        name = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
        if argument in options:
            next(arguments, None)
        elif name not in options:
            kept.append(argument)
    return kept


def arguments_of(command: Sequence[str]) -> list[str]:
    """What follows `pytest` or `fabricbench run`."""
    return list(command[1 if command and command[0] == "pytest" else 2 :])
