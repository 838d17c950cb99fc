"""A site that is running, and the instances of fabrics on it, as pytest sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from fabricbench.channel import Channel
from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.guest.machine import Guest
from fabricbench.site import Site
from fabricbench.site_facts import cpu_of
from fabricbench.topology import Topology
from fabricbench.transport import AGENT, LocalTransport, Transport

# The agent keeps its own deadlines and gives better messages. Ours is for a site that hangs.
_PATIENCES_PER_REQUEST = 5
_SECONDS_PER_GIGA_INSTRUCTION = 30  # at worst


@dataclass(frozen=True)
class Pending:
    channel: Channel
    serial: int
    seconds: float
    about: str = ""

    def result(self) -> Any:
        try:
            return self.channel.receive(self.serial, self.seconds)
        except (DeadTraffic, FabricError) as error:
            raise type(error)(f"{self.about}{error}") from None


def gather(requests: Iterable[Pending]) -> list[Any]:
    """Wait for all of the requests, which run at once, and raise the first one's error."""
    results, errors = [], []
    for request in list(requests):
        try:
            results.append(request.result())
        except FabricbenchError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


class Station:
    """Starts on first use, and again after it was lost, so that a run goes on."""

    def __init__(self, name: str, site: Site, logs: Path) -> None:
        self.name = name
        self.site = site
        self.environment: dict[str, str] = {
            "cpu": cpu_of(site),
            "datapath": site.datapath,
            "clock": site.clock,
        }
        self._log = logs / f"{name}.log"
        self._channel: Channel | None = None
        self._numbers = count()

    @property
    def is_running(self) -> bool:
        return bool(self._channel and not self._channel.closed_because)

    def start(self) -> Channel:
        """Returns at once, so that several sites can start side by side."""
        if not (self._channel and self.is_running):
            self._log.parent.mkdir(parents=True, exist_ok=True)
            self._channel = Channel(self._transport(), f"the {self.name} site")
        return self._channel

    def stop(self) -> None:
        if self._channel:
            self._channel.close()

    def send(
        self, sandbox: int | None, method: str, *arguments: object, extra: float = 0
    ) -> Pending:
        channel = self.start()
        seconds = _PATIENCES_PER_REQUEST * self.site.patience + extra
        return Pending(channel, channel.send(sandbox, method, *arguments), seconds)

    def new_instance(self, topology: Topology) -> "Instance":
        return Instance(self, topology, next(self._numbers))

    def _transport(self) -> Transport:
        if not self.site.kernel:
            return LocalTransport(self._log)
        counting = self.site.clock == "instructions"
        guest = Guest(self.site.kernel, AGENT, instructions=counting, console_log=self._log)
        self.environment |= {"accelerator": guest.accelerator, "cpu model": guest.cpu_model}
        return guest


@dataclass(frozen=True)
class Instance:
    """One sandbox, for one building of a topology."""

    station: Station
    topology: Topology
    number: int

    def send(self, method: str, *arguments: object, traffic_seconds: float = 0) -> Pending:
        """`traffic_seconds` is how long the request is meant to take, on the site's clock."""
        slowness = 1 if self.station.site.clock == "wall" else _SECONDS_PER_GIGA_INSTRUCTION
        pending = self.station.send(
            self.number, method, *arguments, extra=traffic_seconds * slowness
        )
        return replace(pending, about=f"{self.topology.name} on the {self.station.name} site: ")

    def run(self, node: str, *argv: str, seconds: float = 30) -> str:
        """Run a command in one of the fabric's namespaces, and return its output."""
        return str(self.send("run", node, list(argv), seconds, traffic_seconds=seconds).result())


def build(instances: list[Instance]) -> None:
    """Build side by side. Whether or not it works, `kill` must follow."""
    new = [station for station in _stations(instances) if "kernel" not in station.environment]
    descriptions = gather(station.send(None, "describe", station.site) for station in new)
    for station, description in zip(new, descriptions, strict=True):
        station.environment |= description
    gather(each.station.send(None, "open", each.number) for each in instances)
    versions = gather(
        each.send("build", each.topology, each.station.site, traffic_seconds=_tuning_seconds(each))
        for each in instances
    )
    for instance, reported in zip(instances, versions, strict=True):
        instance.station.environment |= reported


def kill(instances: list[Instance]) -> None:
    """Their daemons take a while to go, which `reap` waits for."""
    gather(
        station.send(None, "kill", [each.number for each in instances if each.station is station])
        for station in _stations(instances)
        if station.is_running
    )


def reap(stations: Iterable[Station]) -> None:
    gather(station.send(None, "reap") for station in stations if station.is_running)


def _stations(instances: list[Instance]) -> list[Station]:
    return list(dict.fromkeys(instance.station for instance in instances))


def _tuning_seconds(instance: Instance) -> float:
    site = instance.station.site
    return site.tune_timeout * (len(instance.topology.nodes) + 1) if site.tune else 0
