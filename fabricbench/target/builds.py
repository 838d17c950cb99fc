"""One build of a fabric in its sandbox, as pytest sees it: making it, asking it and ending it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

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

Item = TypeVar("Item")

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
        about = f"{connection.naming(topology.name)}: "
        return replace(pending, about=about)

    def run(self, node: str, *argv: str, seconds: float = 30) -> str:
        """Run a command in one of the fabric's nodes, and return its output."""
        return self.send(RunCommand(node, list(argv), seconds), seconds).result()


def try_building(builds: list[Build]) -> dict[Build, FabricbenchError]:
    """Side by side. Returns the error of each that failed. Either way, `kill` must follow."""
    errors: dict[Build, FabricbenchError] = {}

    def each_of(some: Iterable[Build], action: Callable[[Build], Item]) -> dict[Build, Item]:
        done = {}
        for build in (each for each in some if each not in errors):
            try:
                done[build] = action(build)
            except FabricbenchError as error:
                errors[build] = error
        return done

    def ask(some: Iterable[Build], send: Callable[[Build], Pending[Item]]) -> dict[Build, Item]:
        sent = each_of(some, send)
        return each_of(sent, lambda build: sent[build].result())

    requests = each_of(builds, _prepare)
    new = {k.connection: k for k in requests if "kernel" not in k.connection.environment}
    facts = ask(new.values(), lambda k: k.connection.send(DescribeTarget(k.connection.target)))
    for connection, build in new.items():
        connection.environment |= facts.get(build, {})
        errors |= {
            k: errors[build] for k in builds if build in errors and k.connection is connection
        }
    ask((k for k in builds if k.is_new), lambda k: k.connection.send(OpenSandbox(k.sandbox)))
    for first in range(0, len(builds), _MOST_AT_ONCE):
        some = builds[first : first + _MOST_AT_ONCE]
        for build, built in ask(some, lambda k: k.send(requests[k], _seconds_to_build(k))).items():
            build.connection.environment |= built.versions
            build.connection.tune_errors = built.tune_errors | build.connection.tune_errors
    return errors


def build_all(builds: list[Build]) -> None:
    if errors := try_building(builds):
        raise next(iter(errors.values()))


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
    request = build.connection.prepare(build.topology)
    build.connection.start()
    return request


def _connections(builds: list[Build]) -> list[AgentConnection]:
    return list(dict.fromkeys(build.connection for build in builds))


def _seconds_for_size(topology: Topology) -> float:
    return sum(0.25 + node.answer_seconds for node in topology.nodes) + topology.rule_lines / 500


def _seconds_to_build(build: Build) -> float:
    target, nodes = build.connection.target, build.topology.nodes
    tuning = target.tune_timeout * (len(nodes) + 1) if target.tune else 0
    return tuning + sum(node.boot_seconds for node in nodes)
