"""Two sites with one OVS bridge each, one of which can be made slower by a chosen amount."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fabricbench.bench import Bench
from fabricbench.change import compare_sites
from fabricbench.judge import Estimate, estimate
from fabricbench.lab import Lab
from fabricbench.metrics import METRICS, Load
from fabricbench.plan import Plan
from fabricbench.programs import require
from fabricbench.results import Check
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth
from fabricbench.trial import Side, Trial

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
_FIRST_GUESS, _MOST_RULES = 1000, 50_000
_SIZING_ROUNDS = (4, 9, 19)


@dataclass(frozen=True)
class Comparison:
    checks: list[Check]
    log_ratios: list[float]
    seconds: float


class Rig:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan = plan
        self._folder = folder

    @contextmanager
    def sites(self, rules: int = 0) -> Iterator[Lab]:
        """Every packet that reaches an endpoint of the subject passes `rules` idle rules."""
        site = replace(self._plan.site, tune=self._script(rules) if rules else None)
        lab = Lab(replace(self._plan, site=site, reference=self._plan.site), self._folder)
        try:
            yield lab
        finally:
            lab.close()

    def rules_for(self, load: Load, slowdown: float) -> int:
        """How many rules cost `slowdown`. Each adds the same time, so a few trials find it."""
        rules = _FIRST_GUESS
        for rounds in _SIZING_ROUNDS:
            with self.sites(rules) as lab:
                added_time = math.exp(-long_run(lab, load, rounds).mean) - 1
            wanted = slowdown / (1 - slowdown)
            rules = min(_MOST_RULES, math.ceil(rules * wanted / max(added_time, wanted / 5)))
        return rules

    def _script(self, rules: int) -> Path:
        ruleset = self._folder / f"cost-{rules}.nft"
        idle = "ip saddr 192.0.2.1 drop\n" * rules
        hook = "type filter hook prerouting priority 0;"
        ruleset.write_text(f"table ip cost {{\nchain idle {{\n{hook}\n{idle}}}\n}}\n")
        script = ruleset.with_suffix(".sh")
        require("nft")
        script.write_text('#!/bin/sh\n[ "$FABRICBENCH_ROLE" = switch ] || nft -f "${0%.sh}.nft"\n')
        script.chmod(0o755)
        return script


def new_trial(lab: Lab) -> Trial:
    return Trial([Side(station, ONE_BRIDGE) for station in lab.stations], lab.pace)


def log_ratios(trial: Trial, load: Load) -> list[float]:
    """Of each pair of instances; below 0 the subject is worse."""
    sign = 1 if METRICS[load.probe].higher_is_better else -1
    ours, theirs = (trial.readings(side, load) for side in trial.sides)
    pairs = zip(ours, theirs, strict=True)
    return [sign * math.log(a.values[load.probe] / b.values[load.probe]) for a, b in pairs]


def long_run(lab: Lab, load: Load, rounds: int) -> Estimate:
    trial = new_trial(lab)
    for _ in range(rounds):
        trial.sample([load])
    trial.tear_down()
    ratios = [math.exp(each) for each in log_ratios(trial, load)]
    return replace(estimate(ratios, least_spread=0), looks=1)


def compare(lab: Lab, load: Load) -> Comparison:
    """One verdict, as the gate draws it, timed from the first build to the last teardown."""
    assert lab.reference
    lab.forget_samples()
    start = time.monotonic()
    bench = Bench(lab, "selfcheck")
    checks = compare_sites(bench.fabric(ONE_BRIDGE), lab.reference, [load])
    ratios = log_ratios(bench.trial, load)
    bench.close()
    return Comparison(checks, ratios, time.monotonic() - start)
