"""What pytest can ask of the agent in a sandbox."""

from itertools import count

from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.tune import tune
from fabricbench.drivers import DRIVERS, firewall
from fabricbench.errors import FabricError
from fabricbench.metrics import Load, Reading
from fabricbench.probes import PROBES, health
from fabricbench.probes.base import Probe, Route
from fabricbench.programs import require
from fabricbench.site import Site
from fabricbench.topology import Topology


class FabricAgent:
    def __init__(self) -> None:
        self._flows: dict[Load, Probe] = {}
        self._counters_before: dict[str, float] = {}
        self._ports = count(5201)

    def build(self, topology: Topology, site: Site) -> dict[str, str]:
        """Returns the versions that the fabric's daemons report."""
        require("ping")
        require("iperf3")
        self._fabric = LiveFabric(topology, site)
        with self._fabric.daemons_alive():
            self._drivers = [driver(self._fabric) for driver in DRIVERS]
            for step in ("create_nodes", "create_links", "attach", "configure"):
                for driver in self._drivers:
                    getattr(driver, step)()
            if topology.forbids_firewall:
                firewall.require_none(self._fabric)
            if site.tune:
                tune(self._fabric, site.tune)
            return {name: text for each in self._drivers for name, text in each.versions().items()}

    def check(self) -> None:
        with self._fabric.daemons_alive():
            health.check(self._route("forward"))

    def peak(self, load: Load, seconds: int) -> Reading:
        with self._fabric.daemons_alive():
            self._counters_before = self._counters()
            return self._explained(self._probe(load).peak(seconds))

    def open_flow(self, load: Load) -> None:
        with self._fabric.daemons_alive():
            self._flows[load] = self._probe(load)
            self._flows[load].open()

    def warm_flow(self, load: Load) -> None:
        with self._fabric.daemons_alive():
            self._counters_before = self._counters()
            self._flows[load].warm()

    def slice_flow(self, load: Load, settle: float, seconds: float, gauge: bool) -> None:
        with self._fabric.daemons_alive():
            self._flows[load].slice(settle, seconds, gauge)

    def close_flow(self, load: Load) -> Reading:
        with self._fabric.daemons_alive():
            return self._explained(self._flows.pop(load).close())

    def settings(self) -> dict[str, str]:
        return {name: text for each in self._drivers for name, text in each.settings().items()}

    def run(self, node: str, argv: list[str], seconds: float) -> str:
        """Run a command in one of the fabric's namespaces, and return its output."""
        namespaces = self._fabric.namespaces
        if node not in namespaces:
            raise FabricError(f"there is no namespace {node!r}; there are {', '.join(namespaces)}")
        return namespaces[node].spawn(argv, self._fabric.environment).finish(seconds)

    def _route(self, direction: str) -> Route:
        ends = [self._fabric.topology.sender, self._fabric.topology.receiver]
        sender, receiver = map(
            self._fabric.endpoint, ends if direction == "forward" else ends[::-1]
        )
        return Route(self._fabric, sender, receiver, self._ports)

    def _probe(self, load: Load) -> Probe:
        return PROBES[load.probe](self._route(load.direction), load)

    def _counters(self) -> dict[str, float]:
        return {name: total for each in self._drivers for name, total in each.counters().items()}

    def _explained(self, reading: Reading) -> Reading:
        for name, total in self._counters().items():
            reading.counts.setdefault(name, total - self._counters_before[name])
        return reading
