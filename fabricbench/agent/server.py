"""Fork a sandbox for each fabric, and relay requests to it."""

from multiprocessing.connection import Connection, wait

from fabricbench.agent import environment, sysctl_settings
from fabricbench.agent.answering import answer
from fabricbench.agent.sandbox import Sandbox
from fabricbench.errors import FabricError
from fabricbench.model.messages import Envelope, Facts, Reply, TargetService
from fabricbench.model.policies import PolicyFile
from fabricbench.model.target import Target


class TargetServer(TargetService):
    """The agent's first process on a target. It stays outside the sandboxes that it forks."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._sandboxes: dict[int, Sandbox] = {}
        self._killed: list[Sandbox] = []
        """The sandboxes that have been killed and not yet waited for."""

    def describe(self, target: Target) -> Facts:
        return environment.describe(target)

    def set_up_guest(self, sysctl: PolicyFile) -> None:
        sysctl_settings.apply_to_guest(sysctl)

    def open(self, sandbox: int) -> None:
        self._sandboxes[sandbox] = Sandbox()

    def kill(self, sandboxes: list[int]) -> None:
        """Kill the sandboxes that still exist, and fail their unanswered requests."""
        for number in self._sandboxes.keys() & sandboxes:
            sandbox = self._sandboxes.pop(number)
            sandbox.kill()
            self._killed.append(sandbox)
            for serial in sandbox.unanswered:
                self._reply_that_agent_died(serial)

    def reap(self) -> None:
        """Wait until every process of the killed sandboxes is gone."""
        while self._killed:
            self._killed.pop().reap()

    def serve(self) -> None:
        """Pass requests in and replies out, until pytest closes the channel."""
        while True:
            connections = [sandbox.connection for sandbox in self._sandboxes.values()]
            ready = wait([self._channel, *connections])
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
        """Pass a request on to the sandbox that it names, or answer it here if it names none."""
        if envelope.sandbox is None:
            self._channel.send(answer(self, envelope))
            return
        sandbox = self._sandboxes.get(envelope.sandbox)
        if sandbox is None:
            self._reply_that_agent_died(envelope.serial)
            return
        sandbox.unanswered.append(envelope.serial)
        try:
            sandbox.connection.send(envelope)
        except ConnectionError:
            self.kill([envelope.sandbox])

    def _relay_reply(self, number: int, sandbox: Sandbox) -> None:
        """Pass a sandbox's next reply on to pytest, or kill the sandbox if its agent has died."""
        try:
            reply = sandbox.connection.recv_bytes()
        except (EOFError, ConnectionError):
            self.kill([number])
        else:
            sandbox.unanswered.popleft()
            self._channel.send_bytes(reply)

    def _reply_that_agent_died(self, serial: int) -> None:
        self._channel.send(Reply(serial, error=FabricError("the fabric's agent died")))
