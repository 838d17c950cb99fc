"""Build fabrics in their sandboxes, send them requests and end them, from pytest's side."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from fabricbench.environments import environment_of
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
    SetUpGuest,
)
from fabricbench.target.connection import AgentConnection, Pending, gather
from fabricbench.topology import Topology

# With more builds under way, a daemon might not start within its deadline.
_MOST_BUILDS_AT_ONCE = 13
# A request to a large fabric gets more time.
_SECONDS_PER_NODE = 0.25
_RULE_LINES_PER_SECOND = 500


@dataclass(frozen=True)
class Build:
    """One copy of a fabric, in a numbered sandbox on one target."""

    connection: AgentConnection
    topology: Topology
    sandbox: int
    is_new: bool
    """True if the sandbox has yet to be opened, and false if an earlier build has used it."""

    def send(self, request: FabricRequest[Answer], seconds: float = 0) -> Pending[Answer]:
        """Send a request to the fabric's agent, without waiting for the answer.

        `seconds` is how long the request is meant to take, on the target's clock.
        """
        extra_seconds = seconds + _seconds_for_size(self.topology)
        extra_seconds *= environment_of(self.connection.target).real_seconds_per_second
        pending = self.connection.send_to(self.sandbox, request, extra_seconds)
        return replace(pending, error_prefix=f"{self.connection.labelled(self.topology.name)}: ")

    def run(self, node: str, *argv: str, seconds: float = 30) -> str:
        """Run a command in one of the fabric's nodes, and return its output."""
        return self.send(RunCommand(node, list(argv), seconds), seconds).result()


Errors = dict[Build, FabricbenchError]


def try_building(builds: list[Build]) -> Errors:
    """Build the fabrics side by side, and return the error of each one that failed.

    A build that fails one step is left out of the later steps. The caller must end every build
    afterwards, whether it failed or not.
    """
    errors: Errors = {}
    requests = _prepare(builds, errors)
    _describe_new_targets(builds, errors)
    _set_up_guests(builds, errors)
    _ask(
        [build for build in builds if build.is_new],
        lambda build: build.connection.send(OpenSandbox(build.sandbox)),
        errors,
    )
    for first in range(0, len(builds), _MOST_BUILDS_AT_ONCE):
        answers = _ask(
            builds[first : first + _MOST_BUILDS_AT_ONCE],
            lambda build: build.send(requests[build], _seconds_to_build(build)),
            errors,
        )
        for build, built in answers.items():
            build.connection.environment |= built.versions
            build.connection.tune_errors = built.tune_errors | build.connection.tune_errors
            if built.settings_not_applied:  # a yardstick gets no settings
                build.connection.settings_not_applied = built.settings_not_applied
    return errors


def build_all(builds: list[Build]) -> None:
    """Build the fabrics side by side, and raise the first error if any of them failed."""
    errors = try_building(builds)
    if errors:
        raise next(iter(errors.values()))


def retire(builds: list[Build]) -> None:
    """End builds that worked, but keep each sandbox whose container engine or VMs can be reused."""
    dismantling = {
        build: build.send(DismantleFabric())
        for build in builds
        if build.connection.can_park(build.topology)
    }
    kill([build for build in builds if build not in dismantling])
    for build, pending in dismantling.items():
        try:
            pending.result()
        except FabricError as error:  # Its samples stand, and a new sandbox will do as well.
            build.connection.note(f"A sandbox could not be kept. {error}")
            kill([build])
        else:
            build.connection.park(build.sandbox, build.topology)


def kill(builds: list[Build]) -> None:
    """Kill the builds' sandboxes. Their daemons take a while to go, and `reap` waits for that."""
    sandboxes: dict[AgentConnection, list[int]] = {}
    for build in builds:
        sandboxes.setdefault(build.connection, []).append(build.sandbox)
    gather(
        connection.send(KillSandboxes(numbers))
        for connection, numbers in sandboxes.items()
        if connection.is_running
    )


def reap(connections: Iterable[AgentConnection]) -> None:
    """Wait until every process of the killed sandboxes on these targets is gone."""
    gather(connection.send(ReapSandboxes()) for connection in connections if connection.is_running)


def _prepare(builds: list[Build], errors: Errors) -> dict[Build, BuildFabric]:
    """Do the work outside the sandboxes, start the agents, and return each build's request."""
    requests = {}
    for build in builds:
        try:
            requests[build] = build.connection.prepare(build.topology)
            build.connection.start()
        except FabricbenchError as error:
            errors[build] = error
    return requests


def _describe_new_targets(builds: list[Build], errors: Errors) -> None:
    """Ask each target once for its kernel and tools. If it cannot answer, all its builds fail."""
    one_build_per_target = {
        build.connection: build
        for build in builds
        if build not in errors and "kernel" not in build.connection.environment
    }
    facts = _ask(
        one_build_per_target.values(),
        lambda build: build.connection.send(DescribeTarget(build.connection.target)),
        errors,
    )
    for connection, asked in one_build_per_target.items():
        if asked in facts:
            connection.environment |= facts[asked]
            continue
        for build in builds:
            if build.connection is connection:
                errors[build] = errors[asked]


def _set_up_guests(builds: list[Build], errors: Errors) -> None:
    """Give each guest its machine-wide settings. It may have booted anew since its last build."""
    requests = {
        build: SetUpGuest(target.sysctl)
        for build in builds
        if (target := build.connection.target).kernel and target.sysctl
    }
    _ask(requests, lambda build: build.connection.send(requests[build]), errors)


def _ask(
    builds: Iterable[Build], send: Callable[[Build], Pending[Answer]], errors: Errors
) -> dict[Build, Answer]:
    """Send a request for each build that has no error yet, and then wait for all the answers.

    A build whose request fails is added to `errors`, and has no answer.
    """
    sent = {}
    for build in builds:
        if build in errors:
            continue
        try:
            sent[build] = send(build)
        except FabricbenchError as error:
            errors[build] = error
    answers = {}
    for build, pending in sent.items():
        try:
            answers[build] = pending.result()
        except FabricbenchError as error:
            errors[build] = error
    return answers


def _seconds_for_size(topology: Topology) -> float:
    """Return the extra time that any request gets for the fabric's nodes and rules."""
    for_nodes = sum(_SECONDS_PER_NODE + node.answer_seconds for node in topology.nodes)
    return for_nodes + topology.rule_lines / _RULE_LINES_PER_SECOND


def _seconds_to_build(build: Build) -> float:
    """Return the time that booting the nodes and running the tune script may take."""
    target, nodes = build.connection.target, build.topology.nodes
    seconds = sum(node.boot_seconds for node in nodes)
    if target.tune:
        seconds += target.tune_timeout * (len(nodes) + 1)  # It also runs in the host namespace.
    policy_lines = sum(policy.text.count("\n") for policy in target.policies)
    return seconds + policy_lines / _RULE_LINES_PER_SECOND
