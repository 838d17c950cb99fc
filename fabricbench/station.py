"""A site that is running, and the instances of fabrics on it, as pytest sees them."""

import random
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
from fabricbench.stores import Stores
from fabricbench.supplies import BOOT_SECONDS
from fabricbench.topology import Container, Topology, VhostUser, VirtualMachine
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

    def __init__(self, name: str, site: Site, logs: Path, reuses: bool = False) -> None:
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
        self._reuses = reuses
        self._parked: list[Instance] = []
        """Sandboxes whose fabric is gone, and whose engine or VMs wait for another."""
        self.stores = Stores(site)

    @property
    def is_running(self) -> bool:
        return bool(self._channel and not self._channel.closed_because)

    def start(self) -> Channel:
        """Returns at once, so that several sites can start side by side."""
        if not (self._channel and self.is_running):
            self._parked = []
            self._log.parent.mkdir(parents=True, exist_ok=True)
            self._channel = Channel(self._transport(), f"the {self.name} site")
        return self._channel

    def stop(self) -> None:
        if self._channel:
            self._channel.close()

    def close(self) -> None:
        self.stop()
        self.stores.close()

    def send(
        self, sandbox: int | None, method: str, *arguments: object, extra: float = 0
    ) -> Pending:
        channel = self.start()
        seconds = _PATIENCES_PER_REQUEST * self.site.patience + extra
        return Pending(channel, channel.send(sandbox, method, *arguments), seconds)

    def new_instance(self, topology: Topology) -> "Instance":
        if (wanted := _residents(topology)) and self.is_running:
            # Another experiment's are of no more use, and hold much memory.
            kill([each for each in self._parked if _residents(each.topology) != wanted])
            self._parked = [each for each in self._parked if _residents(each.topology) == wanted]
            if self._parked:
                parked = self._parked.pop(random.randrange(len(self._parked)))
                return Instance(self, topology, parked.number, is_new=False)
        return Instance(self, topology, next(self._numbers))

    def can_park(self, instance: "Instance") -> bool:
        topology = instance.topology
        leaves_rules = bool(topology.rulesets and topology.every(Container))
        return self._reuses and self.is_running and bool(_residents(topology)) and not leaves_rules

    def note(self, text: str) -> None:
        with self._log.open("a") as log:
            print(text, file=log)

    def park(self, instance: "Instance") -> None:
        self._parked.append(instance)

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
    is_new: bool = True
    """Otherwise the sandbox has served an earlier instance."""

    def send(self, method: str, *arguments: object, traffic_seconds: float = 0) -> Pending:
        """`traffic_seconds` is how long the request is meant to take, on the site's clock."""
        slowness = 1 if self.station.site.clock == "wall" else _SECONDS_PER_GIGA_INSTRUCTION
        extra = (traffic_seconds + _seconds_for_size(self.topology)) * slowness
        pending = self.station.send(self.number, method, *arguments, extra=extra)
        return replace(pending, about=f"{self.topology.name} on the {self.station.name} site: ")

    def run(self, node: str, *argv: str, seconds: float = 30) -> str:
        """Run a command in one of the fabric's namespaces, and return its output."""
        return str(self.send("run", node, list(argv), seconds, traffic_seconds=seconds).result())


def build(instances: list[Instance]) -> None:
    """Build side by side. Whether or not it works, `kill` must follow."""
    supplies = [each.station.stores.supplies_for(each.topology) for each in instances]
    new = [station for station in _stations(instances) if "kernel" not in station.environment]
    descriptions = gather(station.send(None, "describe", station.site) for station in new)
    for station, description in zip(new, descriptions, strict=True):
        station.environment |= description
    gather(each.station.send(None, "open", each.number) for each in instances if each.is_new)
    versions = gather(
        each.send("build", each.topology, each.station.site, own, traffic_seconds=_to_build(each))
        for each, own in zip(instances, supplies, strict=True)
    )
    for instance, reported in zip(instances, versions, strict=True):
        instance.station.environment |= reported


def retire(instances: list[Instance]) -> None:
    """End instances that worked. A sandbox with an engine or VMs is kept if it can be."""
    kept = {each: each.send("dismantle") for each in instances if each.station.can_park(each)}
    kill([each for each in instances if each not in kept])
    for instance, dismantling in kept.items():
        try:
            dismantling.result()
        except FabricError as error:  # its samples stand, and a new sandbox will do as well
            instance.station.note(f"A sandbox could not be kept. {error}")
            kill([instance])
        else:
            instance.station.park(instance)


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


def _residents(topology: Topology) -> object:
    """What a sandbox keeps between fabrics. Two fabrics can share one if this is equal."""
    if machines := topology.every(VirtualMachine):
        return machines, bool(topology.every(VhostUser)), bool(topology.every(Container))
    return bool(topology.every(Container))


def _seconds_for_size(topology: Topology) -> float:
    machines, containers = len(topology.every(VirtualMachine)), len(topology.every(Container))
    return len(topology.nodes) / 4 + topology.rule_lines / 500 + 30 * machines + 10 * containers


def _to_build(instance: Instance) -> float:
    site, topology = instance.station.site, instance.topology
    tuning = site.tune_timeout * (len(topology.nodes) + 1) if site.tune else 0
    return tuning + BOOT_SECONDS * len(topology.every(VirtualMachine))
