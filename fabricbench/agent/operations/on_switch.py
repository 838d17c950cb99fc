"""What operations on Open vSwitch share: a pair of ports and some tables of their own.

The ports lead to a namespace called `tenant`, where the agent sends frames into one and takes them
from the other. Every rule that an operation adds has one cookie, by which it is removed again.
"""

import signal
import socket
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fabricbench.agent.drivers.ovs import OvsDriver
from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.witnesses.openflow import OpenFlowWitness
from fabricbench.agent.probes.placement import placement_of
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Workers
from fabricbench.agent.softirq_time import seconds_on_a_core
from fabricbench.errors import FabricError
from fabricbench.model.workloads import Load, Workload
from fabricbench.topology import OvnBridge, OvsBridge, Port, openflow

IN, OUT = 60001, 60002
"""The OpenFlow numbers of the two ports. All that comes in goes to the operation's `table`."""
_USUAL_TABLE = 200
_TABLES_NEEDED = 5
_LAST_TABLE = 253
COOKIE_VALUE = 0xFAB
COOKIE = f"cookie={COOKIE_VALUE:#x}"
_TENANT = "tenant"
_EVERY_PROTOCOL = 3  # ETH_P_ALL
_BATCH = 32  # so many frames fit into every queue on the way
# A frame that always passes. It has an experimental ethertype, and a rule of its own.
_MARKER = bytes.fromhex("02bb00000001 02aa00000001 88b5") + bytes(46)
_SHARE_OF_TIMEOUT = 0.05  # after this share of the timeout, a marker is taken for lost
_SECONDS_BETWEEN_OFFERS = 0.0005  # on one core, the revalidators would otherwise wait for us
# Revalidators rest for 5 ms between two rounds, so a switch is calm only after a longer rest.
_CALM_LOOKS = 4
_SECONDS_BETWEEN_LOOKS = 0.002


class SwitchOperation(Operation):
    """An operation on one OVS bridge: OVN's if there is one, and else that with the most rules."""

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        super().__init__(route, load, workload)
        bridges = self.fabric.topology.every(OvsBridge)
        bridge = max(bridges, key=lambda bridge: (isinstance(bridge, OvnBridge), len(bridge.flows)))
        self.table = _first_free_table(bridge.flows)
        """The first of five tables in a row that are the operation's own."""
        self.bridge = bridge.name
        self.switch = route.driver(OvsDriver).switches[bridge.namespace]
        sockets = Path(self.fabric.environments[bridge.namespace]["OVS_RUNDIR"])
        self.openflow = OpenFlowWitness(sockets / f"{bridge.name}.mgmt", self.timeout)
        self._may_have_timeouts = isinstance(bridge, OvnBridge) or "_timeout" in bridge.flows
        self._has_started = False
        self._installed = 0
        self._arrived: list[bytes] = []

    def warm(self) -> None:
        """Open the sockets before `prepare`. The first operation on a build also adds the ports."""
        if _TENANT not in self.fabric.namespaces:
            for controller in self.fabric.controllers:
                controller.signal(signal.SIGSTOP)  # it would undo our changes to the rules
            self._add_ports()
        with self.fabric.namespaces[_TENANT].entered():
            self._sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self._sink = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self._sender.bind(("in", 0))
            self._sink.bind(("out", _EVERY_PROTOCOL))
        self._has_started = True
        super().warm()

    def end(self) -> None:
        """End the operation, and remove its rules and cached flows even if `prepare` failed."""
        super().end()
        if self._has_started:
            self._has_started = False
            self.ofctl("del-flows", f"{COOKIE}/-1")
            self.switch.appctl("revalidator/purge")
            self._sender.close()
            self._sink.close()

    def ofctl(self, command: str, *arguments: object) -> str:
        """Run that command of ovs-ofctl on the bridge, and return its output."""
        argv = ["ovs-ofctl", "-OOpenFlow15", "--no-names", *command.split(), self.bridge]
        return self.switch.run_tool([*argv, *map(str, arguments)], self.timeout)

    def vsctl(self, *arguments: str) -> str:
        return self.switch.run_tool(["ovs-vsctl", *arguments], self.timeout)

    def add_flows(self, flows: Iterable[str]) -> None:
        """Add rules in one bundle. They are removed after the operation."""
        self.ofctl("--bundle add-flows", self.file_of(f"{COOKIE},{rule}" for rule in flows))

    def install(self, flows: Iterable[str]) -> None:
        """Add rules that the turns rest on, and see that they are there."""
        rules = list(flows)
        self.add_flows(rules)
        self._installed += len(rules)
        rule_count = self.openflow.count_rules(cookie=COOKIE_VALUE)
        self.expect_at_least("rules that it has prepared", rule_count, self._installed)

    def lasting_rules(self) -> int:
        """Count the bridge's rules, without those of a twin that may time out at any moment."""
        if self._may_have_timeouts:
            return self.openflow.count_rules_without_timeouts()
        return self.openflow.count_rules()

    def expect_rules(self, table: int, wanted: int) -> None:
        """See that the table holds that many of the operation's own rules."""
        rule_count = self.openflow.count_rules(table, COOKIE_VALUE)
        self.expect(f"its rules in table {table}", rule_count, wanted)

    def expect_delivered(self, frames: Iterable[bytes]) -> None:
        """See that those very frames have come out of the other port since the last call.

        `deliver` only counts, so for each stray frame one of its own may still be on the way.
        """
        wanted = Counter(frame[: len(_MARKER)] for frame in frames)
        arrived, self._arrived = self._arrived, []
        self.expect_at_least("frames that came out", len(arrived), wanted.total())
        missing = wanted - Counter(arrived)
        deadline = time.monotonic() + self.fabric.timeout
        while missing:
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                break
            missing -= Counter([self._receive(seconds_left)])
        self.expect("frames that did not come out", missing.total(), 0)

    def settle(self) -> None:
        """Wait until the switch has checked its cached flows, and freed what it had put off."""
        self.catch_up()
        # `revalidator/wait` would sit out half a second, until their next round.
        workers = Workers(self.switch.pid)
        calm_looks = 0
        deadline = time.monotonic() + self.timeout
        while calm_looks < _CALM_LOOKS and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            calm_looks = 0 if "R" in workers.states() else calm_looks + 1

    def catch_up(self) -> None:
        """Wait until the switch's main thread has dealt with all that the kernel has told it."""
        # The first answer may come from a pass of its loop that had begun before.
        for _ in range(2):
            self.switch.appctl("version")

    def coverage(self, counter: str) -> int:
        """Return the total of one of the switch's coverage counters."""
        return int(self.switch.appctl("coverage/read-counter", counter))

    def deliver(self, frames: Sequence[bytes]) -> None:
        """Send those frames in batches, and wait until as many have come out of the other port."""
        for first in range(0, len(frames), _BATCH):
            batch = frames[first : first + _BATCH]
            self._send(batch)
            for arrived in range(len(batch)):
                frame = self._receive(self.fabric.timeout)
                if not frame:
                    raise self.route.dead(
                        f"{self.load.workload} loses {len(batch) - arrived} of {len(batch)} frames"
                    )
                self._arrived.append(frame)

    def offer(self, frames: Sequence[bytes]) -> int:
        """Send frames that the rules may drop, and return how many came out of the other port."""
        arrived = 0
        for first in range(0, len(frames), _BATCH):
            # The marker comes out last, and so shows that the batch is through.
            self._send([*frames[first : first + _BATCH], _MARKER])
            while self._receive(_SHARE_OF_TIMEOUT * self.fabric.timeout) not in (_MARKER, b""):
                arrived += 1
        return arrived

    def wait_for_delivery(self, frame: bytes) -> None:
        """Offer that frame again and again, until it gets through."""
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
        if self.fabric.target.datapath == "kernel":  # it forwards within the sender's own calls
            self._forwarding_seconds += seconds_on_a_core() - start

    def _receive(self, seconds: float) -> bytes:
        """Return the start of the next frame that comes out, or nothing after that many seconds."""
        self._sink.settimeout(seconds)
        with suppress(TimeoutError, BlockingIOError):
            return self._sink.recv(len(_MARKER))
        return b""

    def _add_ports(self) -> None:
        """Add the two ports, and the rules that lead from one to the operation's table."""
        self.fabric.add_namespace(_TENANT)
        commands = []
        for end, number in (("in", IN), ("out", OUT)):
            name = f"tenant-{end}"
            add_veth(self.fabric, Port(_TENANT, end), Port(self.bridge, name))
            commands += ["--", "add-port", self.bridge, name]
            commands += ["--", "set", "interface", name, f"ofport_request={number}"]
        self.vsctl(*commands)
        rules = (
            f"priority=65534,in_port={IN},actions=goto_table:{self.table}",
            f"priority=65535,in_port={IN},dl_type=0x88b5,actions=output:{OUT}",
        )
        self.ofctl("--bundle add-flows", self.file_of(rules))


class OrderedOperation(SwitchOperation):
    """An operation in short steps, whose threads run in a fixed order on the instruction clock.

    The cost of each step would otherwise depend on which thread happens to run first.
    """

    def warm(self) -> None:
        super().warm()
        placement_of(self.fabric).order_switch(Workers(self.switch.pid))

    def ofctl(self, command: str, *arguments: object) -> str:
        with placement_of(self.fabric).running_a_client():
            return super().ofctl(command, *arguments)

    def end(self) -> None:
        placement_of(self.fabric).release_switch(Workers(self.switch.pid))
        super().end()


@lru_cache(maxsize=1)
def _first_free_table(flows: str) -> int:
    """Return the first of five tables in a row that the bridge's own rules leave alone."""
    used = openflow.tables_in(flows)
    for first in (*range(_USUAL_TABLE, _LAST_TABLE - _TABLES_NEEDED + 2), *range(1, _USUAL_TABLE)):
        if used.isdisjoint(range(first, first + _TABLES_NEEDED)):
            return int(first)
    raise FabricError(f"an operation needs {_TABLES_NEEDED} free tables in a row")
