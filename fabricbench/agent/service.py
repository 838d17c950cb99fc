"""The agent in a sandbox. It builds one fabric at a time, and measures it.

model/messages.py describes each request that it answers.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fabricbench.agent.configuration import read_configuration
from fabricbench.agent.driver import Driver, build_with
from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.inheritance import reset_inherited_settings
from fabricbench.agent.observer import Observer
from fabricbench.agent.probes import health
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.route import Route, in_rotation, port_numbers
from fabricbench.agent.reachability import try_attempts
from fabricbench.agent.scripts.running import run_script
from fabricbench.agent.tune import tune
from fabricbench.agent.usage import read_usage
from fabricbench.errors import FabricbenchError, FabricError
from fabricbench.host import linux
from fabricbench.host.programs import require
from fabricbench.model.evidence import BridgeHits, Configuration, Observation
from fabricbench.model.messages import (
    BuildFabric,
    Built,
    FabricService,
    OpenFlow,
    RunScript,
    Shells,
    SliceFlow,
    TryAttempts,
    WarmFlow,
)
from fabricbench.model.reachability import Attempt
from fabricbench.model.scripts import Transcript
from fabricbench.model.workloads import Length, Load, Reading, Usage
from fabricbench.topology import HOST, Reachability


class FabricAgent(FabricService):
    """The agent passes each request on to the fabric's drivers, or to the probe of a load."""

    def __init__(self) -> None:
        self._residents: dict[object, Any] = {}
        """What outlasts a build and serves the next, such as a Docker engine."""
        self._drivers: list[Driver] = []
        self._flows: dict[Load, Probe] = {}
        """The probes that are open."""
        self._counters_before: dict[str, float] = {}
        self._counters_at_close: dict[str, float] = {}
        """These serve the next flow too: reading them is a fifth of an emulated agent's work."""

    def build(self, request: BuildFabric) -> Built:
        require("ping")
        require("iperf3")
        topology, target = request.topology, request.target
        self._workloads = request.workloads
        self._flows = {}
        self._counters_at_close = {}
        self._ports = port_numbers(topology, target)
        self._permitted_ports = {
            permit.direction: in_rotation(permit) for permit in topology.permits
        }
        self._parts_to_add_late = topology.reachability or Reachability()
        self._fabric = LiveFabric(topology, target, request.prepared, self._residents)
        with self._fabric.daemons_alive():
            self._drivers = [driver(self._fabric) for driver in request.drivers]
            build_with(self._drivers)
            tune_errors = {}
            if target.tune and topology.takes_tune:
                tune_errors = tune(self._fabric, target.tune)
            versions: dict[str, str] = {}
            for driver in self._drivers:
                versions |= driver.versions()
            return Built(versions, tune_errors, self._fabric.settings_not_applied)

    def dismantle(self) -> None:
        for driver in reversed(self._drivers):
            driver.dismantle()
        for namespace in self._fabric.namespaces.values():
            namespace.close()
        if not self._fabric.topology.keeps_host_namespace:
            # The next build gets a new host namespace, and a /sys that shows its devices.
            linux.unshare(linux.NEW_NET)
            reset_inherited_settings()
            linux.unmount("/sys")
            linux.mount_new("sysfs", "/sys")

    def check_traffic(self) -> None:
        self._counters_at_close = {}
        if not self._fabric.topology.has_traffic_check:
            return
        with self._fabric.daemons_alive():
            for direction in self._fabric.topology.directions(["forward"]):
                health.check(self._route(direction))

    def peak(self, load: Load, length: Length) -> Reading:
        workload = self._workloads[load.workload]
        probe_class = workload.tool_probe or workload.probe
        assert probe_class
        with self._fabric.daemons_alive(), self._fabric.bystanders_running():
            self._counters_before = self._counters()
            probe: Probe = probe_class(self._route(load.direction), load, workload)
            return self._explained(probe.peak(length))

    def open_flow(self, request: OpenFlow) -> None:
        with self._fabric.daemons_alive():
            probe = self._flow(request.load)
            probe.route.patience *= request.patience
            probe.wants_tail = request.wants_tail
            self._flows[request.load] = probe
            probe.open()

    def warm_flow(self, request: WarmFlow) -> None:
        probe = self._flows[request.load]
        probe.builds_at_once = request.builds_at_once
        probe.is_preflight = request.is_preflight
        with self._fabric.daemons_alive():
            if request.starts_cold:
                probe.route.make_cold()
            self._counters_before = self._counters_at_close or self._counters()
            self._counters_at_close = {}
            probe.warm()

    def slice_flow(self, turn: SliceFlow) -> None:
        probe = self._flows[turn.load]
        with self._fabric.daemons_alive():
            if turn.core is not None:
                probe.move_to(turn.core)
            with self._fabric.bystanders_running():
                probe.take_turn(turn.seconds, turn.settle_seconds)
            if turn.calibrate:
                probe.calibrate(turn.seconds)

    def read_flow(self, load: Load) -> Reading:
        with self._fabric.daemons_alive():
            return self._flows[load].take_reading()

    def close_flow(self, load: Load) -> Reading:
        with self._fabric.daemons_alive():
            reading = self._flows[load].finish()
            del self._flows[load]
            return self._explained(reading)

    def drop_flow(self, load: Load) -> None:
        if load in self._flows:
            self._flows.pop(load).end()

    def usage(self) -> Usage:
        return read_usage()

    def configuration(self) -> Configuration:
        return read_configuration(self._drivers)

    def start_observing(self, period_nanoseconds: int) -> None:
        self._observer = Observer(self._fabric, self._drivers, period_nanoseconds)

    def finish_observing(self, load: Load | None) -> Observation:
        probe = self._flows.get(load) if load else None
        return self._observer.finish(probe)

    def inventory(self) -> dict[str, int]:
        counts = {}
        for namespace in self._fabric.topology.counted:
            for driver in self._drivers:
                for what, number in driver.inventory(namespace).items():
                    counts[f"{namespace} {what}"] = number
        return counts

    def rules_hit(self) -> list[BridgeHits]:
        return [hits for driver in self._drivers for hits in driver.rules_hit()]

    def list_rules(self) -> str:
        return "\n".join(listing for driver in self._drivers for listing in driver.list_rules())

    def try_attempts(self, request: TryAttempts) -> frozenset[Attempt]:
        with self._fabric.daemons_alive():
            late, self._parts_to_add_late = self._parts_to_add_late, Reachability()
            for link in late.late_links:
                add_veth(self._fabric, link.a, link.b)
            for command in late.late_commands:
                self._fabric.run(command)
            return try_attempts(self._fabric, request)

    def run(self, node: str, argv: list[str], seconds: float) -> str:
        """Run one of the machine's commands in a namespace, or one of its own in a VM."""
        fabric = self._fabric
        if node in fabric.namespaces:
            namespace = fabric.namespaces[node]
            before_exec = None if node == HOST else namespace.show_own_devices
            return namespace.spawn(argv, fabric.environment(node), before_exec).finish(seconds)
        if node in fabric.places:
            return fabric.places[node].spawn(argv).finish(seconds)
        known = ", ".join(fabric.namespaces | fabric.places)
        raise FabricError(f"there is no namespace {node!r}; there are {known}")

    def run_script(self, request: RunScript) -> Transcript:
        return run_script(request, self._fabric.target)

    def shells(self, shell: str) -> Shells:
        # A flow that was cut short may still hold its cores.
        for load in list(self._flows):
            with suppress(FabricbenchError):
                self.drop_flow(load)
        fabric = self._fabric
        commands = {}
        for name, namespace in fabric.namespaces.items():
            variables = [f"{key}={value}" for key, value in fabric.environment(name).items()]
            commands[name] = ["nsenter", f"--net={namespace.path}", "env", *variables, shell]
        for name, terminal in fabric.terminals.items():
            commands[name] = [require("busybox"), "microcom", terminal]
        return Shells(str(Path("/proc/self/ns/pid").readlink()), commands)

    def _route(self, direction: str) -> Route:
        ports = self._permitted_ports.get(direction, self._ports)
        return Route(self._fabric, self._fabric.topology.path(direction), ports, self._drivers)

    def _flow(self, load: Load) -> Probe:
        """Make the probe with which that load takes turns."""
        return self._probe_along(self._route(load.direction), load)

    def _probe_along(self, route: Route, load: Load) -> Probe:
        workload = self._workloads[load.workload]
        assert workload.probe
        probe: Probe = workload.probe(route, load, workload)
        return probe

    def _counters(self) -> dict[str, float]:
        """Return the running totals of all drivers, such as drops and upcalls."""
        totals: dict[str, float] = {}
        for driver in self._drivers:
            totals |= driver.counters()
        return totals

    def _explained(self, reading: Reading) -> Reading:
        """Add to a reading how much each of the drivers' counters rose while it was taken."""
        self._counters_at_close = self._counters()
        for name, total in self._counters_at_close.items():
            rise = total - self._counters_before[name]
            if rise < 0:  # a daemon has restarted, and counts from 0 again
                rise = total
            reading.counts.setdefault(name, rise)
        return reading
