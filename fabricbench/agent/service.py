"""The agent in a sandbox: it builds one fabric at a time, and measures it."""

from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

from fabricbench.agent.configuration import read_configuration
from fabricbench.agent.driver import Driver, build_with
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.inheritance import reset_inherited_settings
from fabricbench.agent.observer import Observer
from fabricbench.agent.probes import health
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.choosing import generated_flow
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route, port_numbers
from fabricbench.agent.tune import tune
from fabricbench.agent.usage import read_usage
from fabricbench.errors import FabricbenchError, FabricError
from fabricbench.host import linux
from fabricbench.host.programs import require
from fabricbench.model.evidence import BridgeHits, Configuration, Observation
from fabricbench.model.messages import BuildFabric, Built, FabricService, Shells, SliceFlow
from fabricbench.model.workloads import Length, Load, Reading, Usage
from fabricbench.topology import HOST


class FabricAgent(FabricService):
    def __init__(self) -> None:
        self._residents: dict[object, Any] = {}
        self._drivers: list[Driver] = []
        self._flows: dict[Load, FlowProbe] = {}
        self._counters_before: dict[str, float] = {}
        self._counters_at_close: dict[str, float] = {}
        """They serve the next flow too: reading them is a fifth of an emulated agent's work."""

    def build(self, request: BuildFabric) -> Built:
        require("ping")
        require("iperf3")
        topology, target = request.topology, request.target
        self._probes, self._workloads = request.probes, request.workloads
        self._flows, self._counters_at_close = {}, {}
        self._ports = port_numbers(topology, target)
        self._permitted = {each.direction: cycle(each.ports) for each in topology.permits}
        self._fabric = LiveFabric(topology, target, request.prepared, self._residents)
        with self._fabric.daemons_alive():
            self._drivers = [driver(self._fabric) for driver in request.drivers]
            build_with(self._drivers)
            script = target.tune if topology.takes_tune else None
            tune_errors = tune(self._fabric, script) if script else {}
            versions = {k: text for each in self._drivers for k, text in each.versions().items()}
            return Built(versions, tune_errors)

    def dismantle(self) -> None:
        for driver in reversed(self._drivers):
            driver.dismantle()
        for namespace in self._fabric.namespaces.values():
            namespace.close()
        if not self._fabric.topology.keeps_host_namespace:
            linux.unshare(linux.NEW_NET)
            reset_inherited_settings()
            linux.unmount("/sys")
            linux.mount_new("sysfs", "/sys")

    def check_traffic(self) -> None:
        self._counters_at_close = {}
        with self._fabric.daemons_alive():
            for direction in self._fabric.topology.directions(["forward"]):
                health.check(self._route(direction))

    def peak(self, load: Load, length: Length) -> Reading:
        with self._fabric.daemons_alive(), self._fabric.bystanders_running():
            self._counters_before = self._counters()
            probe: Probe = self._probes[load.workload](self._route(load.direction), load)
            return self._explained(probe.peak(length))

    def open_flow(self, load: Load, patience: float) -> None:
        with self._fabric.daemons_alive():
            flow = self._flow(load)
            flow.route.patience *= patience
            self._flows[load] = flow
            flow.open()

    def warm_flow(self, load: Load, builds_at_once: int) -> None:
        with self._fabric.daemons_alive():
            self._flows[load].builds_at_once = builds_at_once
            self._counters_before = self._counters_at_close or self._counters()
            self._counters_at_close = {}
            self._flows[load].warm()

    def slice_flow(self, turn: SliceFlow) -> None:
        flow = self._flows[turn.load]
        with self._fabric.daemons_alive():
            if turn.core is not None:
                flow.move_to(turn.core)
            with self._fabric.bystanders_running():
                flow.slice(turn.settle_seconds, turn.seconds)
            if turn.calibrate:
                flow.calibrate(turn.seconds)

    def read_flow(self, load: Load) -> Reading:
        with self._fabric.daemons_alive():
            return self._flows[load].read()

    def close_flow(self, load: Load) -> Reading:
        with self._fabric.daemons_alive():
            reading = self._flows[load].close()
            del self._flows[load]
            return self._explained(reading)

    def drop_flow(self, load: Load) -> None:
        if flow := self._flows.pop(load, None):
            flow.end()

    def usage(self) -> Usage:
        return read_usage()

    def configuration(self) -> Configuration:
        return read_configuration(self._drivers)

    def start_observing(self, period_nanoseconds: int) -> None:
        self._observer = Observer(self._fabric, self._drivers, period_nanoseconds)

    def finish_observing(self, load: Load | None) -> Observation:
        return self._observer.finish(self._flows.get(load) if load else None)

    def inventory(self) -> dict[str, int]:
        return {
            f"{namespace} {what}": number
            for namespace in self._fabric.topology.counted
            for driver in self._drivers
            for what, number in driver.inventory(namespace).items()
        }

    def rules_hit(self) -> list[BridgeHits]:
        return [each for driver in self._drivers for each in driver.rules_hit()]

    def run(self, node: str, argv: list[str], seconds: float) -> str:
        """Run a command of the machine's in a namespace, or one of its own in a VM."""
        fabric = self._fabric
        if namespace := fabric.namespaces.get(node):
            own_sys = None if node == HOST else namespace.show_own_devices
            return namespace.spawn(argv, fabric.environment(node), own_sys).finish(seconds)
        if node in fabric.places:
            return fabric.places[node].spawn(argv).finish(seconds)
        known = ", ".join(fabric.namespaces | fabric.places)
        raise FabricError(f"there is no namespace {node!r}; there are {known}")

    def shells(self, shell: str) -> Shells:
        for load in list(self._flows):  # one that was cut short may still hold its cores
            with suppress(FabricbenchError):
                self.drop_flow(load)
        fabric, commands = self._fabric, {}
        for name, namespace in fabric.namespaces.items():
            variables = [f"{key}={value}" for key, value in fabric.environment(name).items()]
            commands[name] = ["nsenter", f"--net={namespace.path}", "env", *variables, shell]
        for name, terminal in fabric.terminals.items():
            commands[name] = [require("busybox"), "microcom", terminal]
        return Shells(str(Path("/proc/self/ns/pid").readlink()), commands)

    def _route(self, direction: str) -> Route:
        topology = self._fabric.topology
        ports = self._permitted.get(direction, self._ports)
        return Route(self._fabric, topology.path(direction), ports, self._drivers)

    def _flow(self, load: Load) -> FlowProbe:
        route, workload = self._route(load.direction), self._workloads[load.workload]
        if workload.traffic:
            return generated_flow(route, load, workload, workload.traffic)
        probe = self._probes[load.workload](route, load)
        assert isinstance(probe, FlowProbe)
        return probe

    def _counters(self) -> dict[str, float]:
        return {name: total for each in self._drivers for name, total in each.counters().items()}

    def _explained(self, reading: Reading) -> Reading:
        self._counters_at_close = self._counters()
        for name, total in self._counters_at_close.items():
            rise = total - self._counters_before[name]
            reading.counts.setdefault(name, total if rise < 0 else rise)  # a daemon has restarted
        return reading
