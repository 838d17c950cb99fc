"""The idle load of nodes that are not measured."""

import signal
from collections import deque
from collections.abc import Callable
from functools import partial

from fabricbench.agent.fabric import Driver, Pausable
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.topology import Bystander, VirtualMachine
from fabricbench.vm.hypervisor import Hypervisor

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
            is_vm = self.topology.is_a(each.node, VirtualMachine)
            loads.append(
                self.fabric.resident(Hypervisor).machines[each.node] if is_vm else _Pinger(ping)
            )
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
        if not holds_within(self.fabric.patience, lambda: _replies(place) > before, ping):
            silent = f"{bystander.address} does not answer"
            raise DeadTraffic(f"dead traffic from {bystander.node}: {silent}")
        if not self.topology.is_a(bystander.node, VirtualMachine):  # which must still answer
            ping.signal(signal.SIGSTOP)


def _replies(place: Place) -> int:
    return place.protocol_counters()["Icmp:InEchoReps"]
