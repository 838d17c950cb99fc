"""Fork a sandbox for each fabric, and relay requests to it."""

from multiprocessing.connection import Connection, wait

from fabricbench.agent import environment
from fabricbench.agent.answering import answer
from fabricbench.agent.sandbox import Sandbox
from fabricbench.errors import FabricError
from fabricbench.model.messages import Envelope, Facts, Reply, TargetService
from fabricbench.model.target import Target


class TargetServer(TargetService):
    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._sandboxes: dict[int, Sandbox] = {}
        self._dying: list[Sandbox] = []

    def describe(self, target: Target) -> Facts:
        return environment.describe(target)

    def open(self, sandbox: int) -> None:
        self._sandboxes[sandbox] = Sandbox()

    def kill(self, sandboxes: list[int]) -> None:
        for number in self._sandboxes.keys() & sandboxes:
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
                    envelope = self._channel.recv()
                except (EOFError, ConnectionError):
                    return
                self._dispatch(envelope)

    def _dispatch(self, envelope: Envelope) -> None:
        if envelope.sandbox is None:
            self._channel.send(answer(self, envelope))
        elif sandbox := self._sandboxes.get(envelope.sandbox):
            sandbox.unanswered.append(envelope.serial)
            try:
                sandbox.connection.send(envelope)
            except ConnectionError:
                self.kill([envelope.sandbox])
        else:
            self._say_gone(envelope.serial)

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
