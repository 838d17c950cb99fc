"""The program that carries out one run for `bisect`, `bisect-step` or `calibrate`.

It reads the run's description from its input. Its one argument is the descriptor of a pipe, on
which it sends its parent a line of JSON for each `Message`.
"""

import json
import logging
import os
import sys
from collections.abc import Generator
from typing import Literal, NamedTuple, TextIO

import pytest

from fabricbench.cli import prepare_process
from fabricbench.cli.run import start
from fabricbench.model.run_description import RunDescription


class Message(NamedTuple):
    """A notice says why the run is waiting, and a refusal why it cannot begin."""

    kind: Literal["notice", "refusal"]
    text: str


class _Messenger(logging.Handler):
    """Sends log records as notices. As a pytest plugin, it sends usage errors as refusals."""

    def __init__(self, pipe: TextIO) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Message("notice", record.getMessage()))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Generator[None, object, object]:
        return (yield from self._sending_refusal())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, object, object]:
        return (yield from self._sending_refusal())

    def _sending_refusal(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._send(Message("refusal", " ".join(map(str, error.args))))
            raise

    def _send(self, message: Message) -> None:
        print(json.dumps(message), file=self._pipe, flush=True)


def main() -> int:
    prepare_process()
    run = RunDescription.from_json(sys.stdin.read())
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)  # the parent reads until every copy is closed
    with os.fdopen(descriptor, "w") as pipe:
        messenger = _Messenger(pipe)
        logger = logging.getLogger("fabricbench")
        logger.setLevel(logging.INFO)
        logger.addHandler(messenger)
        return start(run, messenger)


if __name__ == "__main__":
    sys.exit(main())
