"""An argument parser whose refusals are one line, with exit status 4."""

import argparse
from typing import NoReturn

from fabricbench.errors import BadInput


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, epilog: str | None = None) -> None:
        super().__init__(
            f"fabricbench {command}", description=description, epilog=epilog, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{self.prog}: {message}")
