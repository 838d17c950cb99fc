"""The idle load of nodes that are not measured."""

import signal
from collections import deque
from typing import NamedTuple

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import Pausable
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.topology import Bystander

# Hundreds of running pings would keep the switches busy while the rest start.
_MOST_PINGS_AWAITED = 40


class _PausablePing:
    """A ping that is paused by itself, on a node that cannot be paused as a whole."""

    def __init__(self, ping: Program) -> None:
        self.task = ping.task
        self._ping = ping

    def pause(self) -> None:
        self._ping.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._ping.signal(signal.SIGCONT)


class _StartedPing(NamedTuple):
    """A bystander's ping, and how many echo replies its node had received before it started."""

    bystander: Bystander
    program: Program
    replies_before: int


class BystanderDriver(Driver):
    """Starts a ping on each `Bystander`, which then runs only while its fabric is measured."""

    def start(self) -> None:
        """Have each bystander ping until it gets a reply, since a dead one would cost nothing."""
        loads: list[Pausable] = []
        awaited: deque[_StartedPing] = deque()
        for bystander in self.topology.bystanders:
            place = self.fabric.place(bystander.node)
            replies_before = _echo_replies(place)
            ping = place.spawn(["ping", "-q", bystander.address])
            loads.append(self.fabric.pausable.get(bystander.node) or _PausablePing(ping))
            awaited.append(_StartedPing(bystander, ping, replies_before))
            if len(awaited) > _MOST_PINGS_AWAITED:
                self._await_reply(awaited.popleft())
        while awaited:
            self._await_reply(awaited.popleft())
        for bystander, load in zip(self.topology.bystanders, loads, strict=True):
            load.pause()
            if not bystander.paused:
                self.fabric.bystanders.append(load)

    def _await_reply(self, ping: _StartedPing) -> None:
        """Wait for a ping's first reply, and then stop the ping."""
        node, address = ping.bystander.node, ping.bystander.address
        place = self.fabric.place(node)

        def has_reply() -> bool:
            return _echo_replies(place) > ping.replies_before

        if not holds_within(self.fabric.timeout, has_reply, ping.program):
            raise DeadTraffic(f"dead traffic from {node}: {address} does not answer")
        # A node that is paused as a whole must still answer the others, so it is paused later.
        if node not in self.fabric.pausable:
            ping.program.signal(signal.SIGSTOP)


def _echo_replies(place: Place) -> int:
    return place.protocol_counters()["Icmp:InEchoReps"]
