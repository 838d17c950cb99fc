"""The commands' argument parser, whose refusals are one line, with exit status 4."""

import argparse
from dataclasses import replace
from typing import NoReturn

from fabricbench.errors import BadInput
from fabricbench.model.options import OPTIONS, Command
from fabricbench.model.run_description import RunDescription


class _StoreOnce(argparse.Action):
    """Refuses an option's second value, where argparse would keep only the last."""

    def __call__(
        self, _: object, namespace: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) not in (self.default, value):
            raise BadInput(f"{flag} is given twice, and takes one")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    """The parser of one command's own options."""

    def __init__(self, command: str, description: str | None, epilog: str | None = None) -> None:
        super().__init__(
            f"fabricbench {command}", description=description, epilog=epilog, allow_abbrev=False
        )
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{self.prog}: {message}")


class RunParser(Parser):
    """The parser of a command that also takes options from the table of a run's options."""

    def __init__(self, command: Command, description: str | None, epilog: str) -> None:
        super().__init__(command, description, epilog)
        self._command = command

    def parse_run(self, words: list[str]) -> tuple[argparse.Namespace, RunDescription]:
        """Return the command's own options, and the run that the other words describe."""
        namespace, other_words = self.parse_known_args(words)
        program = ("fabricbench", self._command)
        run = RunDescription.from_words(program, other_words)
        return namespace, replace(run, command=(*program, *words))

    def print_help(self, file: object = None) -> None:
        """Show the table's options too. They are added only now, since `parse_run` reads them."""
        self.usage = "%(prog)s [options]"
        for option in OPTIONS.values():
            if self._command in option.commands:
                self.add_argument(option.flag, **option.argparse_settings)
        super().print_help()
