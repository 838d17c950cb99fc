"""Two targets with one OVS bridge each, one of which can be made slower by a chosen amount."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fabricbench.claims.against import compare_targets
from fabricbench.claims.bench import Bench
from fabricbench.host.programs import require
from fabricbench.model.plan import Plan
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load
from fabricbench.registry.catalog import METRICS
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.stats.sequential import Estimate, Prior, estimate
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth

ONE_BRIDGE = Topology(
    name="one-bridge",
    nodes=(Namespace("left"), Namespace("right"), OvsBridge("br1")),
    links=(
        Veth(Port("left", address="10.77.0.1/24"), Port("br1", "to-left")),
        Veth(Port("right", address="10.77.0.2/24"), Port("br1", "to-right")),
    ),
    sender="left",
    receiver="right",
)
_FIRST_GUESS_OF_RULES = 1000
_MOST_RULES = 50_000
_REPEATS_OF_EACH_TRIAL = (4, 9, 19)


@dataclass(frozen=True)
class Comparison:
    """One comparison of the two sides, and how long it took."""

    checks: list[Check]
    log_ratios: list[float]
    seconds: float


class Rig:
    """Makes runs whose new side is slowed by firewall rules that match no packet."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan = plan
        self._folder = folder

    @contextmanager
    def targets(self, rules: int = 0) -> Iterator[Run]:
        """Yield a run in which each packet at an endpoint of the new side passes so many rules."""
        target = replace(self._plan.target, tune=self.script(rules) if rules else None)
        plan = replace(self._plan, target=target, reference=self._plan.target, explain="never")
        run = Run(plan, self._folder)
        try:
            yield run
        finally:
            run.close()

    def rules_for(self, load: Load, slowdown: float) -> int:
        """Return how many rules cost that slowdown. Each adds the same time, so few trials do."""
        wanted_time = slowdown / (1 - slowdown)  # as a share of the time without rules
        rules = _FIRST_GUESS_OF_RULES
        for repeats in _REPEATS_OF_EACH_TRIAL:
            with self.targets(rules) as run:
                added_time = math.exp(-long_run(run, load, repeats).mean) - 1
            # Noise can hide the rules' cost, so one trial multiplies them by five at most.
            added_time = max(added_time, wanted_time / 5)
            rules = min(_MOST_RULES, math.ceil(rules * wanted_time / added_time))
        return rules

    def script(self, rules: int) -> Path:
        """Write a tune script that gives each endpoint so many rules, and return its path."""
        ruleset = self._folder / f"cost-{rules}.nft"
        idle = "ip saddr 192.0.2.1 drop\n" * rules
        hook = "type filter hook prerouting priority 0;"
        ruleset.write_text(f"table ip cost {{\nchain idle {{\n{hook}\n{idle}}}\n}}\n")
        script = ruleset.with_suffix(".sh")
        require("nft")
        script.write_text('#!/bin/sh\n[ "$FABRICBENCH_ROLE" = switch ] || nft -f "${0%.sh}.nft"\n')
        script.chmod(0o755)
        return script


def log_ratios(run: Run, load: Load) -> list[float]:
    """Return the log of new over old for each repeat. Below 0, the new side is worse."""
    sign = 1 if METRICS[load.workload].higher_is_better else -1
    cells = [(Side(connection, ONE_BRIDGE), load) for connection in run.connections]
    ratios = []
    for samples in run.samples.values():
        for repeat in samples.of(cells):
            new, old = (repeat[cell].values[load.workload] for cell in cells)
            ratios.append(sign * math.log(new / old))
    return ratios


def long_run(run: Run, load: Load, repeats: int) -> Estimate:
    """Estimate the log of new over old from a fixed number of repeats, with no early stop."""
    run.forget_samples()
    bench = Bench(run, "selfcheck")
    bench.fabric(ONE_BRIDGE)
    for _ in range(repeats):
        bench.sample([load])
    bench.close()
    return estimate(log_ratios(run, load), Prior())


def compare(run: Run, load: Load) -> Comparison:
    """Reach one verdict as the gate does, timed from the first set-up to the last teardown."""
    assert run.old
    run.forget_samples()
    start = time.monotonic()
    bench = Bench(run, "selfcheck", [load.workload])
    bench.scheduled = bench.scheduled.narrowed_to(load)
    checks = compare_targets(bench.fabric(ONE_BRIDGE), Side(run.old, ONE_BRIDGE))
    ratios = log_ratios(run, load)
    bench.close()
    return Comparison(checks, ratios, time.monotonic() - start)
