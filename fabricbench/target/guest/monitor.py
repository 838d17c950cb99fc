"""Commands to a running QEMU, over its machine protocol (QMP)."""

import json
import socket
from typing import Any

from fabricbench.errors import FabricError

DEADLINE_SECONDS = 30


class Monitor:
    """A QMP client on a socket that is already connected to QEMU."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(DEADLINE_SECONDS)
        self._connection = connection
        self._replies = connection.makefile("rb")
        self._negotiated = False

    def execute(self, command: str) -> Any:
        """Run a command and return its answer.

        Return None if QEMU has ended, since the guest's channel reports that.
        """
        try:
            if not self._negotiated:
                self._exchange("qmp_capabilities")
                self._negotiated = True
            return self._exchange(command)
        except ConnectionError:
            return None
        except OSError as error:
            raise FabricError(f"QEMU did not answer {command!r}: {error}") from None

    def close(self) -> None:
        self._replies.close()
        self._connection.close()

    def _exchange(self, command: str) -> Any:
        """Send a command, and read past QEMU's greeting and events to its answer."""
        self._connection.sendall(json.dumps({"execute": command}).encode(), socket.MSG_NOSIGNAL)
        for line in self._replies:
            reply = json.loads(line)
            if "error" in reply:
                raise FabricError(f"QEMU refused {command!r}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
        return None
