"""Commands to a running QEMU, over its machine protocol (QMP)."""

import json
import socket

from fabricbench.errors import FabricError

DEADLINE_SECONDS = 30


class Monitor:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(DEADLINE_SECONDS)
        self._connection = connection
        self._replies = connection.makefile("rb")
        self._negotiated = False

    def execute(self, command: str) -> None:
        """Return once QEMU has done it, or has ended: the guest's channel reports that."""
        try:
            if not self._negotiated:
                self._exchange("qmp_capabilities")
                self._negotiated = True
            self._exchange(command)
        except ConnectionError:
            return
        except OSError as error:
            raise FabricError(f"QEMU did not answer {command!r}: {error}") from None

    def close(self) -> None:
        self._replies.close()
        self._connection.close()

    def _exchange(self, command: str) -> None:
        self._connection.sendall(json.dumps({"execute": command}).encode(), socket.MSG_NOSIGNAL)
        for line in self._replies:
            reply = json.loads(line)
            if "error" in reply:
                raise FabricError(f"QEMU refused {command!r}: {reply['error']['desc']}")
            if "return" in reply:
                return
