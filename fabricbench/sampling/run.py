"""What a whole run shares: its targets, its samples and its results."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import count
from pathlib import Path

from fabricbench.errors import FabricbenchError
from fabricbench.host.speed import slowness
from fabricbench.model.plan import Plan
from fabricbench.model.record import RunRecord
from fabricbench.model.results import REFERENCE, SUBJECT
from fabricbench.registry.bundled import bundled_registry
from fabricbench.registry.registry import Registry
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.lineup import Lineup
from fabricbench.sampling.protocol import Protocol, Samples, Side
from fabricbench.sampling.timings import timings_of
from fabricbench.target.connection import AgentConnection
from fabricbench.topology import Topology


class Run:
    def __init__(
        self, plan: Plan, logs: Path, tests: int = 1, registry: Registry | None = None
    ) -> None:
        self.plan = plan
        self.tests = tests
        """How many tests share the run's false-alarm rate."""
        self.registry = (registry or bundled_registry()).sent_by(plan.traffic)
        self.timings = timings_of(plan)
        self.budget = Budget(plan.budget_seconds)
        self.save: Callable[[], None] = lambda: None
        """Stores the results so far, in the middle of a long test."""
        self.keep: Callable[[str, str], None] = lambda name, text: None
        """Stores a file of stacks beside the results."""
        self.results = RunRecord(profile=plan.profile, labels=plan.labels, notes=[*plan.notes])
        self.results.is_comparison = plan.judges_a_change
        recipes = self.registry.recipe_for
        # What is reused is not replicated, and would keep what a tune script did to it.
        reuses = not (plan.reference or plan.target.tune)
        ipv6 = 6 in plan.families and plan.traffic == "generator" and bool(plan.reference)
        names = [f"candidate-{n + 1}" for n in range(len(plan.candidates))] or [SUBJECT, REFERENCE]
        old_ovs, long_writes = (plan.reference or plan.target).ovs, plan.has_long_writes
        targets = (
            replace(
                target, ipv6=ipv6, long_writes=long_writes, old_ovs=old_ovs, slowness=slowness()
            )
            for target in plan.targets
        )
        self.connections = [
            AgentConnection(name, target, logs, recipes, reuses)
            for name, target in zip(names, targets, strict=False)
        ]
        self.subject = self.connections[1 if plan.candidates else 0]
        self.reference = next((each for each in self.connections if each != self.subject), None)
        labels = [k.name for k in plan.candidates] or (["new", "old"] if plan.reference else [""])
        for connection, label in zip(self.connections, labels, strict=True):
            connection.label = label
            connection.environment["traffic"] = plan.traffic
            self.results.environment[connection.name] = connection.environment
        self.samples = defaultdict[Protocol, Samples](Samples)
        """Tests with the same protocol share them."""
        self.on_more_rounds = defaultdict[Protocol, list[Callable[[], None]]](list)
        self.lineups: dict[Hashable, Lineup] = {}
        self.checked: set[Side] = set()
        """Those that have passed a traffic check."""
        self.inventories: dict[Side, dict[str, int]] = {}
        self.proved: set[Side] = set()
        """Those whose traffic has been seen to hit their rules."""
        self.twin: Topology | FabricbenchError | None = None
        """That of --replay, once its path has been sought."""
        self.round_numbers = count(1)

    def forget_samples(self) -> None:
        for each in (self.samples, self.on_more_rounds, self.lineups, self.checked):
            each.clear()

    def close(self) -> None:
        for connection in self.connections:
            connection.close()
