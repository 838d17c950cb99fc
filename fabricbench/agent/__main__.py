"""A site's resident process: it forks a sandbox for each fabric and relays requests to it.

Forking from here pays for the imports once. The channel is descriptor 0, and its end is ours.
"""

import gc
import os
import resource
from multiprocessing.connection import Connection, wait

from fabricbench.agent import environment
from fabricbench.agent.messages import Reply, Request, answer
from fabricbench.agent.sandbox import Sandbox
from fabricbench.errors import FabricError

_MOST_FILES = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)


class SiteServer:
    describe = staticmethod(environment.describe)

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._sandboxes: dict[int, Sandbox] = {}
        self._dying: list[Sandbox] = []

    def open(self, number: int) -> None:
        self._sandboxes[number] = Sandbox()

    def kill(self, numbers: list[int]) -> None:
        for number in self._sandboxes.keys() & numbers:
            sandbox = self._sandboxes.pop(number)
            sandbox.kill()
            self._dying.append(sandbox)
            for serial in sandbox.unanswered:
                self._say_gone(serial)

    def reap(self) -> None:
        while self._dying:
            self._dying.pop().reap()

    def serve(self) -> None:
        while True:
            ready = wait([self._channel, *(each.connection for each in self._sandboxes.values())])
            for number, sandbox in list(self._sandboxes.items()):
                if sandbox.connection in ready:
                    self._relay_reply(number, sandbox)
            if self._channel in ready:
                try:
                    request = self._channel.recv()
                except (EOFError, ConnectionError):
                    return
                self._dispatch(request)

    def _dispatch(self, request: Request) -> None:
        if request.sandbox is None:
            self._channel.send(answer(self, request))
        elif sandbox := self._sandboxes.get(request.sandbox):
            sandbox.unanswered.append(request.serial)
            try:
                sandbox.connection.send(request)
            except ConnectionError:
                self.kill([request.sandbox])
        else:
            self._say_gone(request.serial)

    def _relay_reply(self, number: int, sandbox: Sandbox) -> None:
        try:
            reply = sandbox.connection.recv_bytes()
        except (EOFError, ConnectionError):
            self.kill([number])
        else:
            sandbox.unanswered.popleft()
            self._channel.send_bytes(reply)

    def _say_gone(self, serial: int) -> None:
        self._channel.send(Reply(serial, error=FabricError("the fabric's agent died")))


if __name__ == "__main__":
    # A large fabric has several descriptors for each of its namespaces.
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_FILES, _MOST_FILES))
    gc.freeze()  # the collector would otherwise copy every page in each sandbox
    SiteServer(Connection(os.dup(0))).serve()
