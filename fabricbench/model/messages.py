"""What crosses the channel between pytest and a target.

Each request names the type of its answer and calls its own method of a service. So mypy checks the
sender against the request, and the agent against the service.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from fabricbench.errors import FabricbenchError
from fabricbench.model.evidence import BridgeHits, Configuration, Observation
from fabricbench.model.policies import PolicyFile, SysctlLine
from fabricbench.model.reachability import Attempt
from fabricbench.model.scripts import Script, Transcript
from fabricbench.model.target import Target
from fabricbench.model.workloads import Length, Load, Reading, Usage, Workload
from fabricbench.topology import Topology, TrafficPath

Service = TypeVar("Service")
Answer = TypeVar("Answer")
Facts = dict[str, str]


@dataclass(frozen=True)
class Envelope:
    """A request on its way to a target."""

    serial: int
    """The reply carries the same number."""
    sandbox: int | None
    """The number of the sandbox that is to answer, or None for the target itself."""
    request: bytes
    """This is pickled apart, so that a suite's own classes come to life only in a sandbox."""


@dataclass(frozen=True)
class Reply:
    """The answer to one request, or the error that it raised."""

    serial: int
    value: object = None
    error: FabricbenchError | None = None


@dataclass(frozen=True)
class Shells:
    """What a user needs to enter a fabric that is held."""

    pid_namespace: str
    commands: dict[str, list[str]]
    """Each node's command, which gives a shell there when it is run in that PID namespace."""


@dataclass(frozen=True)
class Built:
    """What is known of a fabric once it has been built."""

    versions: Facts
    """What the fabric's daemons report."""
    tune_errors: dict[str, str]
    """What the tune script wrote to its standard error, by namespace."""
    settings_not_applied: list[SysctlLine]
    """The lines of --sysctl that would change the whole machine."""


class TargetService(Protocol):
    """The first process on a target, which starts and ends the sandboxes."""

    def describe(self, target: Target) -> Facts: ...
    def set_up_guest(self, sysctl: PolicyFile) -> None: ...
    def open(self, sandbox: int) -> None: ...
    def kill(self, sandboxes: list[int]) -> None: ...
    def reap(self) -> None: ...


class FabricService(Protocol):
    """The agent in one sandbox."""

    def build(self, request: "BuildFabric") -> Built: ...
    def dismantle(self) -> None: ...
    def check_traffic(self) -> None: ...
    def peak(self, load: Load, length: Length) -> Reading: ...
    def open_flow(self, request: "OpenFlow") -> None: ...
    def warm_flow(self, request: "WarmFlow") -> None: ...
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
    def list_rules(self) -> str: ...
    def try_attempts(self, request: "TryAttempts") -> frozenset[Attempt]: ...
    def run(self, node: str, argv: list[str], seconds: float) -> str: ...
    def run_script(self, request: "RunScript") -> Transcript: ...
    def shells(self, shell: str) -> Shells: ...


class Request(ABC, Generic[Service, Answer]):
    """A request is made in pytest's process, and its `ask` is called on the target."""

    @abstractmethod
    def ask(self, service: Service) -> Answer: ...


TargetRequest = Request[TargetService, Answer]
FabricRequest = Request[FabricService, Answer]


@dataclass(frozen=True)
class DescribeTarget(TargetRequest[Facts]):
    """Read the target's kernel, processor and versions."""

    target: Target

    def ask(self, service: TargetService) -> Facts:
        return service.describe(self.target)


@dataclass(frozen=True)
class SetUpGuest(TargetRequest[None]):
    """Give a guest the settings of --sysctl, with those that no sandbox can make."""

    sysctl: PolicyFile

    def ask(self, service: TargetService) -> None:
        service.set_up_guest(self.sysctl)


@dataclass(frozen=True)
class OpenSandbox(TargetRequest[None]):
    """Start an empty sandbox, which later requests address by that number."""

    sandbox: int

    def ask(self, service: TargetService) -> None:
        service.open(self.sandbox)


@dataclass(frozen=True)
class KillSandboxes(TargetRequest[None]):
    """Kill those sandboxes, without waiting for their processes to go."""

    sandboxes: list[int]

    def ask(self, service: TargetService) -> None:
        service.kill(self.sandboxes)


class ReapSandboxes(TargetRequest[None]):
    """Wait until the daemons of every killed sandbox are gone."""

    def ask(self, service: TargetService) -> None:
        service.reap()


@dataclass(frozen=True)
class BuildFabric(FabricRequest[Built]):
    """Build a topology with those drivers, and run the target's tune script in it."""

    topology: Topology
    target: Target
    drivers: tuple[type, ...]
    workloads: Mapping[str, Workload]
    prepared: tuple[object, ...]
    """What the drivers' preparers have returned."""

    def ask(self, service: FabricService) -> Built:
        return service.build(self)


class DismantleFabric(FabricRequest[None]):
    """Remove the fabric, but keep its Docker engine or its VMs for another build."""

    def ask(self, service: FabricService) -> None:
        service.dismantle()


class CheckTraffic(FabricRequest[None]):
    """Raise DeadTraffic unless a ping, a full-size packet and TCP get along every path."""

    def ask(self, service: FabricService) -> None:
        service.check_traffic()


@dataclass(frozen=True)
class MeasurePeak(FabricRequest[Reading]):
    """Measure a load at full speed, in one piece."""

    load: Load
    length: Length

    def ask(self, service: FabricService) -> Reading:
        return service.peak(self.load, self.length)


@dataclass(frozen=True)
class OpenFlow(FabricRequest[None]):
    """Make a load's probe, and start its programs. Next come WarmFlow, SliceFlow and CloseFlow."""

    load: Load
    patience: float = 1
    """The share of the target's timeout for which the flow may be silent at its start."""
    wants_tail: bool = True
    """Whether a tail is judged. A turn with too few exchanges for one is then made longer."""

    def ask(self, service: FabricService) -> None:
        service.open_flow(self)


@dataclass(frozen=True)
class WarmFlow(FabricRequest[None]):
    """Get an open flow going, or prepare an operation."""

    load: Load
    builds_at_once: int = 1
    """How many builds run this load at the same time."""
    is_preflight: bool = False
    """No turn will follow, so the probe may stop once it knows that the load can run."""
    starts_cold: bool = False
    """The path first forgets its neighbours, its MACs and its cached flows."""

    def ask(self, service: FabricService) -> None:
        service.warm_flow(self)


@dataclass(frozen=True)
class SliceFlow(FabricRequest[None]):
    """Take one turn of a flow that is warm."""

    load: Load
    settle_seconds: float
    """The flow sends for this long first, unmeasured."""
    seconds: float
    calibrate: bool
    """Whether to time the core's own speed after the turn."""
    core: int | None = None
    """The core that this side takes, 0 or 1, if the other side runs meanwhile on the other."""

    def ask(self, service: FabricService) -> None:
        service.slice_flow(self)


@dataclass(frozen=True)
class CloseFlow(FabricRequest[Reading]):
    """Read the figures of a flow's turns, and end the flow."""

    load: Load

    def ask(self, service: FabricService) -> Reading:
        return service.close_flow(self.load)


@dataclass(frozen=True)
class ReadFlow(FabricRequest[Reading]):
    """Read the figures of the turns since the last reading. The flow stays open."""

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
    """Read the CPU time and the memory of the sandbox's daemons."""

    def ask(self, service: FabricService) -> Usage:
        return service.usage()


class ReadConfiguration(FabricRequest[Configuration]):
    """Read the settings that a diagnosis compares."""

    def ask(self, service: FabricService) -> Configuration:
        return service.configuration()


@dataclass(frozen=True)
class StartObserving(FabricRequest[None]):
    """Start a profile, and read the counters that FinishObserving will compare with."""

    period_nanoseconds: int
    """The CPU time between two samples of the profile."""

    def ask(self, service: FabricService) -> None:
        service.start_observing(self.period_nanoseconds)


@dataclass(frozen=True)
class FinishObserving(FabricRequest[Observation]):
    """Return the profile, and how the counters have risen since StartObserving."""

    load: Load | None
    """The flow that has run meanwhile, and is still open."""

    def ask(self, service: FabricService) -> Observation:
        return service.finish_observing(self.load)


class TakeInventory(FabricRequest[dict[str, int]]):
    """Count the devices, ports and rules in the namespaces that the topology wants counted."""

    def ask(self, service: FabricService) -> dict[str, int]:
        return service.inventory()


class ReadRulesHit(FabricRequest[list[BridgeHits]]):
    """Find out which of each bridge's rules the traffic has matched."""

    def ask(self, service: FabricService) -> list[BridgeHits]:
        return service.rules_hit()


class ListRules(FabricRequest[str]):
    """List the rules of all firewalls and bridges, as their own tools do."""

    def ask(self, service: FabricService) -> str:
        return service.list_rules()


@dataclass(frozen=True)
class TryAttempts(FabricRequest[frozenset[Attempt]]):
    """Return those of the attempts that get through."""

    paths: Mapping[str, TrafficPath]
    attempts: Sequence[Attempt]
    silence_seconds: float
    """An attempt is given up once nothing at all has arrived for this long."""
    most_seconds: float

    def ask(self, service: FabricService) -> frozenset[Attempt]:
        return service.try_attempts(self)


@dataclass(frozen=True)
class RunCommand(FabricRequest[str]):
    """Run a command in one node for at most `seconds`, and return its output."""

    node: str
    argv: list[str]
    seconds: float

    def ask(self, service: FabricService) -> str:
        return service.run(self.node, self.argv, self.seconds)


@dataclass(frozen=True)
class ListShells(FabricRequest[Shells]):
    """Return the commands that start that shell in each node."""

    shell: str

    def ask(self, service: FabricService) -> Shells:
        return service.shells(self.shell)


@dataclass(frozen=True)
class RunScript(FabricRequest[Transcript]):
    """Run a script on new daemons of the target's Open vSwitch, apart from the fabric."""

    script: Script
    seconds: float
    """A script that takes longer than this has broken down."""
    preloaded: tuple[str, ...]
    """The libraries that watch the daemons' heaps."""
    records_callers: bool = False
    """Whether to record the callers of every allocation, which is slow."""

    def ask(self, service: FabricService) -> Transcript:
        return service.run_script(self)
