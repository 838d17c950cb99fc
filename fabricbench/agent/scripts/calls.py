"""The JSON-RPC calls of `ovs-appctl`, `ovsdb-client` and `nc`, without a process for each."""

import json
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from fabricbench.model.scripts import Answer

_SECONDS_BETWEEN_LOOKS = 0.05
_DECODER = json.JSONDecoder()


class Calls:
    """Connections stay open, since a new one costs a daemon two more rounds of its main loop."""

    def __init__(self, on_silence: Callable[[str], None]) -> None:
        """`on_silence` is called with a socket's path while a reply is awaited, and may raise."""
        self._on_silence = on_silence
        self._connections: dict[str, socket.socket] = {}

    def control(self, path: str, words: Sequence[str]) -> Answer:
        """Send a daemon a command of ovs-appctl."""
        reply = self._call(path, words[0], words[1:])
        if reply.get("error") is not None:
            return Answer(False, str(reply["error"]))
        return Answer(True, str(reply["result"]))

    def transact(self, path: str, transaction: str) -> Answer:
        """Send a server a transaction. It is accepted if none of its operations fails."""
        reply = self._call(path, "transact", json.loads(transaction))
        if reply.get("error") is not None:
            return Answer(False, str(reply["error"]))
        has_failed = any(result and "error" in result for result in reply["result"])
        return Answer(not has_failed, json.dumps(reply["result"]))

    def converse(self, path: str, messages: str) -> Answer:
        """Send a server these messages, and wait until it hangs up, as `nc -NU` does."""
        with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
            if connection.connect_ex(path):
                return Answer(False, "the server does not listen")
            connection.sendall(messages.encode())
            connection.shutdown(socket.SHUT_WR)
            while self._receive(connection, path):
                pass
        return Answer(True)

    def hang_up(self) -> None:
        """Close every connection, as is due before a step that may make a daemon close its own."""
        while self._connections:
            self._connections.popitem()[1].close()

    def _call(self, path: str, method: str, parameters: Sequence[object]) -> dict[str, Any]:
        with suppress(ConnectionError, FileNotFoundError):
            if path not in self._connections:
                self._connections[path] = socket.socket(socket.AF_UNIX)
                self._connections[path].connect(path)
            connection = self._connections[path]
            connection.settimeout(None)
            connection.sendall(
                json.dumps({"id": 0, "method": method, "params": parameters}).encode()
            )
            return self._reply_from(path)
        self._connections.pop(path).close()
        return {"error": "the daemon does not listen, or has closed the connection"}

    def _reply_from(self, path: str) -> dict[str, Any]:
        received = bytearray()
        while more := self._receive(self._connections[path], path):
            received += more
            if received.endswith(b"}"):
                with suppress(json.JSONDecodeError):  # the rest has yet to come
                    reply: dict[str, Any] = _DECODER.raw_decode(received.decode())[0]
                    return reply
        raise ConnectionResetError

    def _receive(self, connection: socket.socket, path: str) -> bytes:
        connection.settimeout(_SECONDS_BETWEEN_LOOKS)
        while True:
            try:
                return connection.recv(1 << 16)
            except TimeoutError:
                self._on_silence(path)
