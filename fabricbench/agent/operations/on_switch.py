"""What operations on Open vSwitch share: a pair of ports and some tables of their own."""

import signal
import socket
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from fabricbench.agent.drivers.ovs import OvsDriver
from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.witnesses.openflow import OpenFlowWitness
from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Workers
from fabricbench.agent.softirq_time import seconds_on_a_core
from fabricbench.errors import FabricError
from fabricbench.model.workloads import Load
from fabricbench.topology import OvnBridge, OvsBridge, Port, openflow

IN, OUT = 60001, 60002
"""The OpenFlow numbers of the ports. All that comes in goes to the first of the tables."""
_USUAL_TABLE, _TABLES, _LAST_TABLE = 200, 5, 253
COOKIE_VALUE = 0xFAB
COOKIE = f"cookie={COOKIE_VALUE:#x}"
_TENANT = "tenant"
_EVERY_PROTOCOL = 3
_BATCH = 32  # frames; so many fit into every queue on the way
_MARKER = bytes.fromhex("02bb00000001 02aa00000001 88b5") + bytes(46)
_SILENCE_OF_TIMEOUT = 0.05
_SECONDS_BETWEEN_OFFERS = 0.0005  # or on one core, the revalidators would wait for us
_CALM_LOOKS, _SECONDS_BETWEEN_LOOKS = 4, 0.002  # revalidators rest for 5 ms between two rounds


class SwitchOperation(Operation):
    """On the OVS bridge that has the most rules, or else on the first."""

    def __init__(self, route: Route, load: Load) -> None:
        super().__init__(route, load)
        bridges = self.fabric.topology.every(OvsBridge)
        bridge = max(bridges, key=lambda each: (isinstance(each, OvnBridge), len(each.flows)))
        self.table = _free_tables(bridge.flows)
        self.bridge, self.switch = bridge.name, route.driver(OvsDriver).switches[bridge.namespace]
        sockets = Path(self.fabric.environments[bridge.namespace]["OVS_RUNDIR"])
        self.openflow = OpenFlowWitness(sockets / f"{bridge.name}.mgmt", self.timeout)
        self._may_have_timeouts = isinstance(bridge, OvnBridge) or "_timeout" in bridge.flows
        self._has_started = False
        self._installed = 0
        self._arrived: list[bytes] = []

    def warm(self) -> None:
        if _TENANT not in self.fabric.namespaces:
            for each in self.fabric.controllers:  # or it would undo our changes to the flows
                each.signal(signal.SIGSTOP)
            self._add_ports()
        with self.fabric.namespaces[_TENANT].entered():
            self._sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self._sink = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self._sender.bind(("in", 0))
            self._sink.bind(("out", _EVERY_PROTOCOL))
        self._has_started = True
        super().warm()

    def end(self) -> None:
        super().end()
        if self._has_started:
            self._has_started = False
            self.ofctl("del-flows", f"{COOKIE}/-1")
            self.switch.ask("revalidator/purge")
            self._sender.close()
            self._sink.close()

    def ofctl(self, command: str, *arguments: object) -> str:
        argv = ["ovs-ofctl", "-OOpenFlow15", "--no-names", *command.split(), self.bridge]
        return self.switch.tool([*argv, *map(str, arguments)], self.timeout)

    def vsctl(self, *arguments: str) -> str:
        return self.switch.tool(["ovs-vsctl", *arguments], self.timeout)

    def add_flows(self, flows: Iterable[str]) -> None:
        """They are removed after the operation."""
        self.ofctl("--bundle add-flows", self.file_of(f"{COOKIE},{each}" for each in flows))

    def install(self, flows: Iterable[str]) -> None:
        """Add rules that the turns rest on, and see that they are there."""
        rules = list(flows)
        self.add_flows(rules)
        self._installed += len(rules)
        found = self.openflow.count_rules(cookie=COOKIE_VALUE)
        self.expect_at_least("rules that it has prepared", found, self._installed)

    def lasting_rules(self) -> int:
        """Count the bridge's rules, without those of a twin that may time out at any moment."""
        if self._may_have_timeouts:
            return self.openflow.count_rules_without_timeouts()
        return self.openflow.count_rules()

    def expect_rules(self, table: int, wanted: int) -> None:
        found = self.openflow.count_rules(table, COOKIE_VALUE)
        self.expect(f"its rules in table {table}", found, wanted)

    def expect_delivered(self, frames: Iterable[bytes]) -> None:
        """See that those very frames have come out of the other port since the last call.

        `deliver` only counts, so for each stray frame one of its own may still be on the way.
        """
        wanted = Counter(frame[: len(_MARKER)] for frame in frames)
        arrived, self._arrived = self._arrived, []
        self.expect_at_least("frames that came out", len(arrived), wanted.total())
        missing = wanted - Counter(arrived)
        deadline = time.monotonic() + self.fabric.timeout
        while missing and (seconds := deadline - time.monotonic()) > 0:
            missing -= Counter([self._receive(seconds)])
        self.expect("frames that did not come out", missing.total(), 0)

    def settle(self) -> None:
        """Until the switch has seen what was done, and has checked its cached flows and freed
        what it had put off."""
        self.catch_up()
        # `revalidator/wait` would sit out half a second, until their next round.
        workers, calm = Workers(self.switch.pid), 0
        deadline = time.monotonic() + self.timeout
        while calm < _CALM_LOOKS and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            calm = 0 if "R" in workers.states() else calm + 1

    def catch_up(self) -> None:
        """Until its main thread has dealt with all that the kernel has told it so far."""
        for _ in range(2):
            self.switch.ask("version")

    def coverage(self, counter: str) -> int:
        return int(self.switch.ask("coverage/read-counter", counter))

    def deliver(self, frames: Sequence[bytes]) -> None:
        """Each must come out of the other port."""
        for first in range(0, len(frames), _BATCH):
            missing = len(batch := frames[first : first + _BATCH])
            self._send(batch)
            while missing and (frame := self._receive(self.fabric.timeout)):
                self._arrived.append(frame)
                missing -= 1
            if missing:
                raise self.route.dead(
                    f"{self.load.workload} loses {missing} of {len(batch)} frames"
                )

    def offer(self, frames: Sequence[bytes]) -> int:
        """Returns how many came out. A frame that always passes follows each batch."""
        arrived = 0
        for first in range(0, len(frames), _BATCH):
            self._send([*frames[first : first + _BATCH], _MARKER])
            while self._receive(_SILENCE_OF_TIMEOUT * self.fabric.timeout) not in (_MARKER, b""):
                arrived += 1
        return arrived

    def wait_for_delivery(self, frame: bytes) -> None:
        deadline = time.monotonic() + self.fabric.timeout
        while not self.offer([frame]):
            if time.monotonic() > deadline:
                raise self.route.dead(f"{self.load.workload} has no effect")
            time.sleep(_SECONDS_BETWEEN_OFFERS)

    def _send(self, frames: Iterable[bytes]) -> None:
        start = seconds_on_a_core()
        for frame in frames:
            with suppress(OSError):  # a queue has refused it
                self._sender.send(frame)
        if self.fabric.target.datapath == "kernel":  # which works in the calls of whoever sends
            self._forwarding_seconds += seconds_on_a_core() - start

    def _receive(self, seconds: float) -> bytes:
        self._sink.settimeout(seconds)
        with suppress(TimeoutError, BlockingIOError):
            return self._sink.recv(len(_MARKER))
        return b""

    def _add_ports(self) -> None:
        self.fabric.add_namespace(_TENANT)
        commands = []
        for end, number in (("in", IN), ("out", OUT)):
            add_veth(self.fabric, Port(_TENANT, end), Port(self.bridge, name := f"tenant-{end}"))
            commands += ["--", "add-port", self.bridge, name]
            commands += ["--", "set", "interface", name, f"ofport_request={number}"]
        self.vsctl(*commands)
        rules = (
            f"priority=65534,in_port={IN},actions=goto_table:{self.table}",
            f"priority=65535,in_port={IN},dl_type=0x88b5,actions=output:{OUT}",
        )
        self.ofctl("--bundle add-flows", self.file_of(rules))


class OrderedOperation(SwitchOperation):
    """Of short steps, whose cost on the instruction clock would hang on who runs first."""

    def warm(self) -> None:
        super().warm()
        if self._is_counted:
            scheduling.order_a_switch([Workers(self.switch.pid)], self.fabric.slow_paths)

    def ofctl(self, command: str, *arguments: object) -> str:
        with scheduling.ahead_of_daemons() if self._is_counted else nullcontext():
            return super().ofctl(command, *arguments)

    def end(self) -> None:
        if self._is_counted:
            scheduling.release([Workers(self.switch.pid), *self.fabric.slow_paths])
        super().end()

    @property
    def _is_counted(self) -> bool:
        return self.fabric.target.clock == "instructions"


@lru_cache(maxsize=1)
def _free_tables(flows: str) -> int:
    """The first of some in a row that the bridge's own rules leave alone."""
    used = openflow.tables_in(flows)
    for first in (*range(_USUAL_TABLE, _LAST_TABLE - _TABLES + 2), *range(1, _USUAL_TABLE)):
        if used.isdisjoint(range(first, first + _TABLES)):
            return int(first)
    raise FabricError(f"an operation needs {_TABLES} free tables in a row")
