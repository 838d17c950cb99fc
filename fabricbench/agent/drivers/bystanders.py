"""The idle load of nodes that are not measured."""

import signal
from collections import deque
from collections.abc import Callable
from functools import partial

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import Pausable
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.topology import Bystander

_AT_ONCE = 40  # hundreds would keep the switches busy while the rest start


class _Pinger:
    def __init__(self, ping: Program) -> None:
        self.task = ping.task
        self.pause = partial(ping.signal, signal.SIGSTOP)
        self.resume = partial(ping.signal, signal.SIGCONT)


class BystanderDriver(Driver):
    def start(self) -> None:
        """Each pings until it has an answer, since a dead one would cost nothing."""
        loads: list[Pausable] = []
        waiting: deque[Callable[[], None]] = deque()
        for each in self.topology.bystanders:
            place = self.fabric.place(each.node)
            before, ping = _replies(place), place.spawn(["ping", "-q", each.address])
            loads.append(self.fabric.pausable.get(each.node) or _Pinger(ping))
            waiting.append(partial(self._await_reply, each, before, ping))
            if len(waiting) > _AT_ONCE:
                waiting.popleft()()
        while waiting:
            waiting.popleft()()
        for each, load in zip(self.topology.bystanders, loads, strict=True):
            load.pause()
            if not each.paused:
                self.fabric.bystanders.append(load)

    def _await_reply(self, bystander: Bystander, before: int, ping: Program) -> None:
        place = self.fabric.place(bystander.node)
        if not holds_within(self.fabric.timeout, lambda: _replies(place) > before, ping):
            silent = f"{bystander.address} does not answer"
            raise DeadTraffic(f"dead traffic from {bystander.node}: {silent}")
        if bystander.node not in self.fabric.pausable:  # such a node must still answer
            ping.signal(signal.SIGSTOP)


def _replies(place: Place) -> int:
    return place.protocol_counters()["Icmp:InEchoReps"]
