"""The idle load of nodes that are not measured."""

import signal
from functools import partial

from fabricbench.agent.fabric import Driver, Pausable
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.topology import VirtualMachine
from fabricbench.vm.hypervisor import Hypervisor


class _Pinger:
    def __init__(self, ping: Program) -> None:
        self.task = ping.task
        self.pause = partial(ping.signal, signal.SIGSTOP)
        self.resume = partial(ping.signal, signal.SIGCONT)


class BystanderDriver(Driver):
    def start(self) -> None:
        """Each pings until it has an answer, since a dead one would cost nothing."""
        started = []
        for each in self.topology.bystanders:
            place = self.fabric.place(each.node)
            answered = partial(_has_more_replies, place, _replies(place))
            started.append((each, answered, place.spawn(["ping", "-q", each.address])))
        for each, answered, ping in started:
            if not holds_within(self.fabric.patience, answered, ping):
                raise DeadTraffic(f"dead traffic from {each.node}: {each.address} does not answer")
        for each, _, ping in started:
            load: Pausable = _Pinger(ping)
            if isinstance(self.topology.by_name[each.node], VirtualMachine):
                load = self.fabric.resident(Hypervisor).machines[each.node]
            load.pause()
            if not each.paused:
                self.fabric.bystanders.append(load)


def _replies(place: Place) -> int:
    return place.protocol_counters()["Icmp:InEchoReps"]


def _has_more_replies(place: Place, before: int) -> bool:
    return _replies(place) > before
