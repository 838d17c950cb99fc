"""The claim that a walk through the daemons' features finds nothing worse on the new side."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.script_comparison import Outcome, compare_script
from fabricbench.errors import BadDeclaration, Inconclusive
from fabricbench.host.clock import clock
from fabricbench.model.captured import Host
from fabricbench.model.findings import Walked
from fabricbench.model.results import Check
from fabricbench.model.scripts import Script
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.script_pair import ScriptPair
from fabricbench.walks.catalog import WALKS
from fabricbench.walks.declared import Declarations

_MOST_SHARE_LEFT_OUT = 0.2
_MOST_DIFFERENCES = 20


def judge_walks(fabric: Fabric, old: Side, names: Sequence[str]) -> list[Check]:
    """Run these walks on both sides, and record a check for each."""
    bench = fabric.bench
    builds = bench.sampler.checked_builds([fabric.side, old])
    if bench.proves_traffic_only:
        return []
    pair = ScriptPair(builds[fabric.side], builds[old], bench.run.budget)
    checks = (
        Check.of_walk(bench.test, fabric.name, name, _walk(bench, pair, name)) for name in names
    )
    return list(map(bench.run.results.add_check, checks))


def _walk(bench: Bench, pair: ScriptPair, name: str) -> Walked:
    declarations = WALKS[name].declarations
    of_new, of_old = map(declarations.read, pair.run(declarations.QUESTIONS))

    source: Declarations | Host = of_new.shared_with(of_old)
    if WALKS[name].needs_a_host:
        if not bench.plan.replay:
            raise BadDeclaration(f"{name} needs --replay: mark its test with pytest.mark.replay")
        source = bench.plan.replay.host

    outcomes = []
    for script in _scripts(bench, name, source):
        bench.on_round()
        outcomes.append(compare_script(pair, script))
        if outcomes[-1].finding and bench.plan.stops_at_failure:
            break

    left_out = list(WALKS[name].left_out(of_new, of_old))
    left_out += (each for outcome in outcomes for each in outcome.left_out)
    differences = [each for outcome in outcomes for each in outcome.differences]
    walked = Walked(
        seed=bench.plan.seed,
        scripts=len(outcomes),
        commands=sum(outcome.steps_compared for outcome in outcomes),
        findings=tuple(outcome.finding for outcome in outcomes if outcome.finding),
        differences=tuple(differences[:_MOST_DIFFERENCES]),
        packets_that_differ=len(differences),
        left_out=tuple(dict.fromkeys(left_out)),
    )
    if not walked.findings:
        _require_most_compared(name, outcomes, walked)
    return walked


def _scripts(bench: Bench, name: str, source: Declarations | Host) -> Iterator[Script]:
    """Yield the scripts of the run's seed, and those of the next seeds while --budget lasts."""
    seed = bench.plan.seed
    known: set[Script] = set()
    deadline = math.inf
    for next_seed in count(seed):
        known_before = len(known)
        for script in WALKS[name].scripts(source, Random(next_seed)):
            if clock.monotonic() >= deadline:
                return
            if script not in known:
                known.add(script)
                yield script
        if len(known) == known_before:  # chance has no part in this walk
            return
        if next_seed == seed:
            deadline = clock.monotonic() + _seconds_for_further_seeds(bench)


def _seconds_for_further_seeds(bench: Bench) -> float:
    """The run's walks together take what one claim may, so that open checks keep their time."""
    run = bench.run
    if not run.budget.seconds:
        return 0
    selected = {metric for test in run.schedule.tests.values() for metric in test.outline.metrics}
    return run.budget.allowance() / max(1, len(selected.intersection(WALKS)))


def _require_most_compared(name: str, outcomes: list[Outcome], walked: Walked) -> None:
    """Refuse to pass a walk of which little was left, as with a tool that refuses everything."""
    cut = sum(outcome.steps_left_out for outcome in outcomes)
    if cut > _MOST_SHARE_LEFT_OUT * (cut + walked.commands):
        first = next(each for outcome in outcomes for each in outcome.left_out)
        raise Inconclusive(
            f"{name}: {cut} of {cut + walked.commands} commands could not be run on both sides, "
            f"such as: {first.what}"
        )
