"""One build of a fabric in its sandbox, as pytest sees it: making it, asking it and ending it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fabricbench.errors import FabricbenchError, FabricError
from fabricbench.model.messages import (
    Answer,
    BuildFabric,
    DescribeTarget,
    DismantleFabric,
    FabricRequest,
    KillSandboxes,
    OpenSandbox,
    ReapSandboxes,
    RunCommand,
)
from fabricbench.target.connection import AgentConnection, Pending, gather
from fabricbench.topology import Topology

_SECONDS_PER_GIGA_INSTRUCTION = 30  # at worst
_MOST_AT_ONCE = 13  # builds, so that each daemon still starts within its deadline


@dataclass(frozen=True)
class Build:
    connection: AgentConnection
    topology: Topology
    sandbox: int
    is_new: bool
    """Otherwise the sandbox has served an earlier build."""

    def send(self, request: FabricRequest[Answer], seconds: float = 0) -> Pending[Answer]:
        """`seconds` is how long the request is meant to take, on the target's clock."""
        connection, topology = self.connection, self.topology
        slowness = 1 if connection.target.clock == "wall" else _SECONDS_PER_GIGA_INSTRUCTION
        extra = (seconds + _seconds_for_size(topology)) * slowness
        pending = connection.send_to(self.sandbox, request, extra)
        about = f"{topology.name} on the {connection.name} target: "
        return replace(pending, about=about, culprit=self)

    def run(self, node: str, *argv: str, seconds: float = 30) -> str:
        """Run a command in one of the fabric's nodes, and return its output."""
        return self.send(RunCommand(node, list(argv), seconds), seconds).result()


def build_all(builds: list[Build]) -> None:
    """Side by side. Whether or not it works, `kill` must follow."""
    requests = [_prepare(each) for each in builds]
    new = [each for each in _connections(builds) if "kernel" not in each.environment]
    a_build_of = {each.connection: each for each in builds}
    descriptions = gather(
        replace(each.send(DescribeTarget(each.target)), culprit=a_build_of[each]) for each in new
    )
    for connection, description in zip(new, descriptions, strict=True):
        connection.environment |= description
    gather(
        replace(each.connection.send(OpenSandbox(each.sandbox)), culprit=each)
        for each in builds
        if each.is_new
    )
    asked, answers = list(zip(builds, requests, strict=True)), []
    for first in range(0, len(asked), _MOST_AT_ONCE):
        some = asked[first : first + _MOST_AT_ONCE]
        answers += gather(each.send(request, _seconds_to_build(each)) for each, request in some)
    for build, built in zip(builds, answers, strict=True):
        build.connection.environment |= built.versions
        for namespace, text in built.tune_errors.items():
            build.connection.tune_errors.setdefault(namespace, text)


def retire(builds: list[Build]) -> None:
    """End builds that worked. A sandbox with residents is kept if it can be."""
    kept = {
        each: each.send(DismantleFabric())
        for each in builds
        if each.connection.can_park(each.topology)
    }
    kill([each for each in builds if each not in kept])
    for build, dismantling in kept.items():
        try:
            dismantling.result()
        except FabricError as error:  # its samples stand, and a new sandbox will do as well
            build.connection.note(f"A sandbox could not be kept. {error}")
            kill([build])
        else:
            build.connection.park(build.sandbox, build.topology)


def kill(builds: list[Build]) -> None:
    """Their daemons take a while to go, which `reap` waits for."""
    gather(
        connection.send(KillSandboxes([b.sandbox for b in builds if b.connection is connection]))
        for connection in _connections(builds)
        if connection.is_running
    )


def reap(connections: Iterable[AgentConnection]) -> None:
    gather(each.send(ReapSandboxes()) for each in connections if each.is_running)


def _prepare(build: Build) -> BuildFabric:
    try:
        request = build.connection.prepare(build.topology)
        build.connection.start()
    except FabricbenchError as error:
        error.culprit = build
        raise
    return request


def _connections(builds: list[Build]) -> list[AgentConnection]:
    return list(dict.fromkeys(build.connection for build in builds))


def _seconds_for_size(topology: Topology) -> float:
    return sum(0.25 + node.answer_seconds for node in topology.nodes) + topology.rule_lines / 500


def _seconds_to_build(build: Build) -> float:
    target, nodes = build.connection.target, build.topology.nodes
    tuning = target.tune_timeout * (len(nodes) + 1) if target.tune else 0
    return tuning + sum(node.boot_seconds for node in nodes)
