"""The idle load of nodes that are not measured."""

import signal
from functools import partial

from fabricbench.agent.fabric import Driver, Pausable
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.topology import VirtualMachine
from fabricbench.vm.hypervisor import Hypervisor

PINGS_A_SECOND = 5


class _Pinger:
    def __init__(self, ping: Program) -> None:
        self.task = ping.task
        self.pause = partial(ping.signal, signal.SIGSTOP)
        self.resume = partial(ping.signal, signal.SIGCONT)


class BystanderDriver(Driver):
    def start(self) -> None:
        """One after another, each pings until it has an answer: a dead one would cost nothing."""
        started: list[Pausable] = []
        for each in self.topology.bystanders:
            place = self.fabric.place(each.node)
            answered = partial(_has_more_replies, place, _replies(place))
            ping = place.spawn(["ping", "-q", "-i", str(1 / PINGS_A_SECOND), each.address])
            if not holds_within(self.fabric.patience, answered, ping):
                raise DeadTraffic(f"dead traffic from {each.node}: {each.address} does not answer")
            if isinstance(self.topology.by_name[each.node], VirtualMachine):
                started.append(self.fabric.resident(Hypervisor).machines[each.node])
            else:
                started.append(_Pinger(ping))
                started[-1].pause()
        for each, load in zip(self.topology.bystanders, started, strict=True):
            load.pause()  # a VM only now, since it answers the others
            if not each.paused:
                self.fabric.bystanders.append(load)


def _replies(place: Place) -> int:
    return place.protocol_counters()["Icmp:InEchoReps"]


def _has_more_replies(place: Place, before: int) -> bool:
    return _replies(place) > before
