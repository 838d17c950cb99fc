"""A client of an OVSDB server whose own work is too little to hide the server's."""

import json
import socket
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from fabricbench.agent.process import Process
from fabricbench.errors import FabricError

DATABASE = "Cloud"
Step = dict[str, object]
"""One step of a transaction, which RFC 7047 calls an operation."""


class Client:
    """This client leaves answers unparsed until the check, or parsing would dominate a turn."""

    def __init__(self, path: Path, server: Process, timeout: float) -> None:
        self._server = server
        self._call_numbers = count()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))  # with a timeout, it would not wait for a full backlog
        self.socket.settimeout(timeout)
        self._unparsed: list[bytes] = []

    def send(self, method: str, *params: object) -> None:
        """Send one call, without waiting for its answer."""
        self._last_id = f"call {next(self._call_numbers)}."
        call = {"id": self._last_id, "method": method, "params": params}
        self.socket.sendall(json.dumps(call).encode())

    def transact(self, *transactions: Iterable[Step]) -> None:
        """Send all of those transactions, and wait until the server has done them."""
        for steps in transactions:
            self.send("transact", DATABASE, *steps)
        self.read()
        self.catch_up()

    def catch_up(self) -> None:
        """Wait until the server has answered every call so far."""
        self.send("echo")
        self.read()

    def read(self) -> None:
        """Read until the answer to the last call has begun. Raise if any answer is an error."""
        tail = b""
        while self._last_id.encode() not in tail:
            more = self.socket.recv(1 << 20)
            tail = tail[-16:] + more  # what is sought may be split between two reads
            if not more or b'"error":"' in tail:
                raise FabricError(self._server.error_text(f"answered {more[-300:]!r}"))
            self._unparsed.append(more)

    def take_messages(self) -> list[dict[str, Any]]:
        """Return the answers and updates that have been read since the last call."""
        text = b"".join(self._unparsed).decode()
        decoder = json.JSONDecoder()
        messages = []
        end = 0
        with suppress(json.JSONDecodeError):  # the rest has yet to come
            while (start := text.find("{", end)) >= 0:
                message, end = decoder.raw_decode(text, start)
                messages.append(message)
        self._unparsed = [text[end:].encode()]
        return messages

    def take_inserts(self) -> int:
        """Count the new rows in the updates since the last call, which are too many to parse."""
        received, self._unparsed = b"".join(self._unparsed), []
        return received.count(b'"insert"')

    def take_results(self) -> list[Any]:
        """Return the result of each step that has been answered since the last call."""
        return [result for message in self.take_messages() for result in message["result"]]
