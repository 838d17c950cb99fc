"""What crosses the channel between pytest and a target.

Each request names the type of its answer and calls its own method of a service. So mypy checks the
sender against the request, and the agent against the service.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from fabricbench.errors import FabricbenchError
from fabricbench.model.evidence import BridgeHits, Configuration, Observation
from fabricbench.model.target import Target
from fabricbench.model.workloads import Length, Load, Reading, Usage, Workload
from fabricbench.topology import Topology

Service = TypeVar("Service")
Answer = TypeVar("Answer")
Facts = dict[str, str]


@dataclass(frozen=True)
class Envelope:
    serial: int
    sandbox: int | None
    """None addresses the target itself."""
    request: bytes
    """Pickled apart, so that a suite's own classes come to life only in a sandbox."""


@dataclass(frozen=True)
class Reply:
    serial: int
    value: object = None
    error: FabricbenchError | None = None


@dataclass(frozen=True)
class Shells:
    pid_namespace: str
    commands: dict[str, list[str]]
    """For each node, what gives a shell when it is run in that PID namespace."""


@dataclass(frozen=True)
class Built:
    versions: Facts
    """What the fabric's daemons report."""
    tune_errors: dict[str, str]
    """What the tune script wrote to its standard error, by namespace."""


class TargetService(Protocol):
    def describe(self, target: Target) -> Facts: ...
    def open(self, sandbox: int) -> None: ...
    def kill(self, sandboxes: list[int]) -> None: ...
    def reap(self) -> None: ...


class FabricService(Protocol):
    def build(self, request: "BuildFabric") -> Built: ...
    def dismantle(self) -> None: ...
    def check_traffic(self) -> None: ...
    def peak(self, load: Load, length: Length) -> Reading: ...
    def open_flow(self, load: Load, patience: float) -> None: ...
    def warm_flow(self, load: Load, builds_at_once: int) -> None: ...
    def slice_flow(self, turn: "SliceFlow") -> None: ...
    def read_flow(self, load: Load) -> Reading: ...
    def close_flow(self, load: Load) -> Reading: ...
    def drop_flow(self, load: Load) -> None: ...
    def usage(self) -> Usage: ...
    def configuration(self) -> Configuration: ...
    def start_observing(self, period_nanoseconds: int) -> None: ...
    def finish_observing(self, load: Load | None) -> Observation: ...
    def inventory(self) -> dict[str, int]: ...
    def rules_hit(self) -> list[BridgeHits]: ...
    def run(self, node: str, argv: list[str], seconds: float) -> str: ...
    def shells(self, shell: str) -> Shells: ...


class Request(ABC, Generic[Service, Answer]):
    @abstractmethod
    def ask(self, service: Service) -> Answer: ...


TargetRequest = Request[TargetService, Answer]
FabricRequest = Request[FabricService, Answer]


@dataclass(frozen=True)
class DescribeTarget(TargetRequest[Facts]):
    target: Target

    def ask(self, service: TargetService) -> Facts:
        return service.describe(self.target)


@dataclass(frozen=True)
class OpenSandbox(TargetRequest[None]):
    sandbox: int

    def ask(self, service: TargetService) -> None:
        service.open(self.sandbox)


@dataclass(frozen=True)
class KillSandboxes(TargetRequest[None]):
    sandboxes: list[int]

    def ask(self, service: TargetService) -> None:
        service.kill(self.sandboxes)


class ReapSandboxes(TargetRequest[None]):
    """Answered once the daemons of every killed sandbox are gone."""

    def ask(self, service: TargetService) -> None:
        service.reap()


@dataclass(frozen=True)
class BuildFabric(FabricRequest[Built]):
    topology: Topology
    target: Target
    drivers: tuple[type, ...]
    workloads: Mapping[str, Workload]
    probes: Mapping[str, type]
    prepared: tuple[object, ...]

    def ask(self, service: FabricService) -> Built:
        return service.build(self)


class DismantleFabric(FabricRequest[None]):
    """Remove the fabric and keep its residents, for another build."""

    def ask(self, service: FabricService) -> None:
        service.dismantle()


class CheckTraffic(FabricRequest[None]):
    def ask(self, service: FabricService) -> None:
        service.check_traffic()


@dataclass(frozen=True)
class MeasurePeak(FabricRequest[Reading]):
    load: Load
    length: Length

    def ask(self, service: FabricService) -> Reading:
        return service.peak(self.load, self.length)


@dataclass(frozen=True)
class OpenFlow(FabricRequest[None]):
    load: Load
    patience: float = 1
    """The share of the target's timeout for which it may be silent at its start."""

    def ask(self, service: FabricService) -> None:
        service.open_flow(self.load, self.patience)


@dataclass(frozen=True)
class WarmFlow(FabricRequest[None]):
    load: Load
    builds_at_once: int = 1

    def ask(self, service: FabricService) -> None:
        service.warm_flow(self.load, self.builds_at_once)


@dataclass(frozen=True)
class SliceFlow(FabricRequest[None]):
    load: Load
    settle_seconds: float
    seconds: float
    calibrate: bool
    """Also time the core's own speed."""
    core: int | None = None
    """Which of two cores a quiet flow takes, 0 or 1, while another side's flow has the other."""

    def ask(self, service: FabricService) -> None:
        service.slice_flow(self)


@dataclass(frozen=True)
class CloseFlow(FabricRequest[Reading]):
    load: Load

    def ask(self, service: FabricService) -> Reading:
        return service.close_flow(self.load)


@dataclass(frozen=True)
class ReadFlow(FabricRequest[Reading]):
    """The slices since the last reading. The flow goes on."""

    load: Load

    def ask(self, service: FabricService) -> Reading:
        return service.read_flow(self.load)


@dataclass(frozen=True)
class DropFlow(FabricRequest[None]):
    """End a flow, in whatever state it is, without a reading."""

    load: Load

    def ask(self, service: FabricService) -> None:
        service.drop_flow(self.load)


class ReadUsage(FabricRequest[Usage]):
    def ask(self, service: FabricService) -> Usage:
        return service.usage()


class ReadConfiguration(FabricRequest[Configuration]):
    def ask(self, service: FabricService) -> Configuration:
        return service.configuration()


@dataclass(frozen=True)
class StartObserving(FabricRequest[None]):
    period_nanoseconds: int
    """Of CPU time, between two samples of the profile."""

    def ask(self, service: FabricService) -> None:
        service.start_observing(self.period_nanoseconds)


@dataclass(frozen=True)
class FinishObserving(FabricRequest[Observation]):
    load: Load | None
    """The flow that has run meanwhile, and is still open."""

    def ask(self, service: FabricService) -> Observation:
        return service.finish_observing(self.load)


class TakeInventory(FabricRequest[dict[str, int]]):
    def ask(self, service: FabricService) -> dict[str, int]:
        return service.inventory()


class ReadRulesHit(FabricRequest[list[BridgeHits]]):
    def ask(self, service: FabricService) -> list[BridgeHits]:
        return service.rules_hit()


@dataclass(frozen=True)
class RunCommand(FabricRequest[str]):
    node: str
    argv: list[str]
    seconds: float

    def ask(self, service: FabricService) -> str:
        return service.run(self.node, self.argv, self.seconds)


@dataclass(frozen=True)
class ListShells(FabricRequest[Shells]):
    shell: str

    def ask(self, service: FabricService) -> Shells:
        return service.shells(self.shell)
