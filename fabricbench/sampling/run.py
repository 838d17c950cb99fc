"""What a whole run shares: its targets, its schedule, its samples and its results."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from fabricbench.environments import environment_of
from fabricbench.errors import FabricbenchError
from fabricbench.host.speed import slowness
from fabricbench.model.plan import Plan
from fabricbench.model.record import RunRecord
from fabricbench.model.results import REFERENCE, SUBJECT
from fabricbench.model.uncarried import Uncarried
from fabricbench.model.workloads import Load
from fabricbench.registry.bundled import bundled_registry
from fabricbench.registry.registry import Registry
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.fabric_group import FabricGroup
from fabricbench.sampling.protocol import Protocol, Samples, Side
from fabricbench.schedule.values import Schedule
from fabricbench.target.connection import AgentConnection
from fabricbench.topology import Topology


class Run:
    """A run has a connection to each of its targets, and keeps what its tests can share."""

    def __init__(
        self,
        plan: Plan,
        logs: Path,
        schedule: Schedule | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.plan = plan
        self.schedule = schedule or Schedule({})
        self.tests = max(1, len(self.schedule.tests))
        """This many tests share the run's rate of false alarms."""
        self.registry = (registry or bundled_registry()).sent_by(plan.traffic)
        self.timings = environment_of(plan.target).timings(plan)
        self.budget = Budget(plan.budget_seconds)

        self.connections = _connect(plan, logs, self.registry)
        # Of the candidates of `compare`, the first stands for the old side.
        self.new = self.connections[1 if plan.candidates else 0]
        self.old = next((other for other in self.connections if other != self.new), None)

        self.results = RunRecord(
            profile=plan.profile,
            labels=plan.labels,
            is_comparison=plan.judges_a_change,
            environment={target.name: target.environment for target in self.connections},
            omissions=[*self.schedule.omissions],
        )
        self.save: Callable[[], None] = lambda: None
        """This stores the results so far, in the middle of a long test."""
        self.keep: Callable[[str, str], None] = lambda name, text: None
        """This stores a file of stacks beside the results."""

        self.samples = defaultdict[Protocol, Samples](Samples)
        """Tests with the same protocol share its samples."""
        self.on_more_rounds = defaultdict[Protocol, list[Callable[[], None]]](list)
        """These bring the recorded checks of a protocol up to its latest round."""
        self.round_numbers = count(1)
        self.fabric_groups: dict[tuple[Side, ...], FabricGroup] = {}
        self.preflights: dict[tuple[Side, tuple[Load, ...]], dict[Load, Uncarried]] = {}
        """For a side and some loads, this has the ones that the side does not carry."""
        self.faults_for_later = defaultdict[Topology, dict[Load, FabricbenchError]](dict)
        """These loads broke a shared build in another test. Their own tests raise the errors."""
        self.open_parts: dict[Topology, Topology | None] = {}
        """Each topology whose reachability is known has here what of it is open on all sides."""
        self.checked: set[Side] = set()
        """These sides have passed a traffic check."""
        self.proved: set[Side] = set()
        """The traffic of these sides has been seen to hit their rules."""
        self.inventories: dict[Side, dict[str, int]] = {}
        self.twin: Topology | FabricbenchError | None = None
        """This is the twin of --replay, or its error, once its path has been sought."""

    def forget_samples(self) -> None:
        """Make the next test start afresh, as if none had run."""
        self.samples.clear()
        self.on_more_rounds.clear()
        self.fabric_groups.clear()
        self.preflights.clear()
        self.faults_for_later.clear()
        self.checked.clear()

    def close(self) -> None:
        for connection in self.connections:
            connection.close()


def _connect(plan: Plan, logs: Path, registry: Registry) -> list[AgentConnection]:
    """Return a connection to each of the plan's targets. None has started yet."""
    if plan.candidates:
        labels = {
            f"candidate-{number}": candidate.name
            for number, candidate in enumerate(plan.candidates, start=1)
        }
    elif plan.reference:
        labels = {SUBJECT: "new", REFERENCE: "old"}
    else:
        labels = {SUBJECT: ""}
    # A sandbox that is reused is no new repeat, and would keep what a tune script did to it.
    reuses_sandboxes = not (plan.reference or plan.target.tune or plan.target.policies)
    sends_ipv6 = 6 in plan.families and plan.traffic == "generator" and bool(plan.reference)

    connections = []
    for (name, label), planned in zip(labels.items(), plan.targets, strict=True):
        target = replace(
            planned,
            ipv6=sends_ipv6,
            long_writes=plan.has_long_writes,
            old_ovs=(plan.reference or plan.target).ovs,
            slowness=slowness(),
        )
        connection = AgentConnection(name, target, logs, registry.recipe_for, reuses_sandboxes)
        connection.label = label
        connection.environment["traffic"] = plan.traffic
        connections.append(connection)
    return connections
