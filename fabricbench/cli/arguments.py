"""An argument parser whose refusals are one line, with exit status 4."""

import argparse
from pathlib import Path
from typing import NoReturn

from fabricbench.errors import BadInput


class _Once(argparse.Action):
    """argparse would keep only the last."""

    def __call__(
        self, _: object, given: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if getattr(given, self.dest) not in (self.default, value):
            raise BadInput(f"{option} is given twice, and takes one")
        setattr(given, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, epilog: str | None = None) -> None:
        super().__init__(
            f"fabricbench {command}", description=description, epilog=epilog, allow_abbrev=False
        )
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{self.prog}: {message}")


def has_selection(arguments: list[str]) -> bool:
    """Whether pytest's arguments choose tests, by -k, -m or a path."""
    for before, each in zip(["", *arguments], arguments, strict=False):
        may_be_a_value = before.startswith("--") and "=" not in before
        is_path = not may_be_a_value and Path(each.partition("::")[0]).exists()
        if is_path or each.startswith(("-k", "-m")):
            return True
    return False
