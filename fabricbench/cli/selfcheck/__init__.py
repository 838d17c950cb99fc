"""Compare identical pairs, and pairs with an injected slowdown, and count the wrong verdicts."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from fabricbench.cli.arguments import Parser
from fabricbench.cli.selfcheck.resolution import smallest_tolerance
from fabricbench.cli.selfcheck.rig import Comparison, Rig, compare, long_run
from fabricbench.cli.selfcheck.usual_method import compare_usually
from fabricbench.errors import BadInput
from fabricbench.host.lock import machine_lock
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.bundled_workloads import GATE_WORKLOADS
from fabricbench.model.exit_status import exit_status
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import TRAFFIC_SOURCES, Load
from fabricbench.plugin import option_values as values
from fabricbench.sampling.run import Run
from fabricbench.target.facts import DATAPATH_CHOICES, choose_datapath

Found = TypeVar("Found")


def main(arguments: list[str]) -> int:
    parser = Parser("selfcheck", __doc__, "The exit status is 1 if any verdict was wrong.")
    for option, default, what in (
        ("--metrics", "tcp", f"some of {','.join(GATE_WORKLOADS)}, or all"),
        ("--pairs", "20", "identical pairs"),
        ("--slow-pairs", "10", "pairs with the slowdown"),
        ("--slowdown", "10%", "the slowdown to aim for"),
        ("--long-run", "40", "repeats that give its true size"),
        ("--tolerance", "5%", "the tolerance under test"),
        ("--traffic", "generator", "generator or tools"),
        ("--datapath", "auto", "auto, kernel or userspace"),
    ):
        parser.add_argument(option, default=default, help=f"{what} (default: %(default)s)")
    parser.add_argument("--usual-method", metavar="N", help="also try N of each kind that way")
    given = parser.parse_args(arguments)

    def count(option: str) -> int:
        return values.read_count(option, getattr(given, option[2:].replace("-", "_")), 1000)

    datapath = values.read_choice("--datapath", given.datapath, DATAPATH_CHOICES)
    target = Target(choose_datapath(datapath))
    tolerance = values.read_fraction("--tolerance", given.tolerance)
    slowdown = values.read_fraction("--slowdown", given.slowdown)
    if slowdown <= tolerance:
        raise BadInput("--slowdown must be more than --tolerance, or there is nothing to detect")
    traffic = values.read_choice("--traffic", given.traffic, TRAFFIC_SOURCES)
    plan = Plan(
        target,
        load_limits(DEFAULT_LIMITS, None, target.regime),
        tolerance=tolerance,
        traffic=traffic,
    )
    workloads = values.read_choices("--metrics", given.metrics, GATE_WORKLOADS)
    pairs, slow_pairs, long_rounds = count("--pairs"), count("--slow-pairs"), count("--long-run")
    usual = 0 if given.usual_method is None else count("--usual-method")

    wrong = 0
    with machine_lock(_say), temporary_folder() as folder:
        rig = Rig(plan, Path(folder))
        _say(f"One OVS bridge, {target.datapath} datapath, tolerance {tolerance * 100:g}%")
        for workload in workloads:
            load = Load(workload, "quiet")
            _say(f"\n{workload}")
            with rig.targets() as run:
                wrong += _identical_pairs(run, load, pairs)
            rules = rig.rules_for(load, slowdown)
            with rig.targets(rules) as run:
                wrong += _slowed_pairs(run, load, slow_pairs, max(long_rounds, 2), rules)
            if usual and workload == "tcp":
                _usual_method(rig, rules, usual)
    return exit_status(["fail" if wrong else "pass"])


def _identical_pairs(run: Run, load: Load, pairs: int) -> int:
    found = _repeat(pairs, lambda: compare(run, load))
    verdicts = _tally("identical pairs", found)
    _say(f"  false-alarm rate: {verdicts['fail']} of {pairs} ({verdicts['fail'] / pairs:.0%})")
    noise = [ratio for each in found for ratio in each.log_ratios]
    smallest = smallest_tolerance(
        noise, sum(each.seconds for each in found) / len(noise), run.timings
    )
    _say(f"  standard deviation of one repeat: {statistics.stdev(noise):.1%}")
    _say(f"  smallest tolerance: {f'{smallest * 100:g}%' if smallest else 'none up to 50%'}")
    return verdicts["fail"]


def _slowed_pairs(run: Run, load: Load, pairs: int, long_rounds: int, rules: int) -> int:
    size = long_run(run, load, long_rounds)
    low, high = size.interval(0.025)
    _say(
        f"  injected slowdown: {1 - math.exp(size.mean):.1%} ({1 - high:.1%} to {1 - low:.1%}), "
        f"from {rules} idle firewall rules, by {long_rounds} repeats"
    )
    verdicts = _tally("slowed pairs", _repeat(pairs, lambda: compare(run, load)))
    _say(f"  detection rate: {verdicts['fail']} of {pairs} ({verdicts['fail'] / pairs:.0%})")
    if high >= run.plan.limit_of_change(load.workload, load):
        _say("  the slowdown may lie within the tolerance, so a pass is not counted as wrong")
        return 0
    return verdicts["pass"]


def _usual_method(rig: Rig, rules: int, comparisons: int) -> None:
    _say("  the usual method (three 10 s runs a side, 10% threshold on the means):")
    for name, injected in (("identical", 0), ("slowed", rules)):
        with rig.targets(injected) as run:
            found = _repeat(comparisons, lambda: compare_usually(run))
        ratios = [each.ratio for each in found]
        _say(
            f"    {name} pairs: {_counts(Counter(each.verdict for each in found))}; "
            f"ratios {min(ratios):.2f} to {max(ratios):.2f}, mean {statistics.fmean(ratios):.2f}; "
            f"median {statistics.median(each.seconds for each in found):.0f} s a verdict"
        )


def _tally(name: str, found: Sequence[Comparison]) -> Counter[str]:
    """A latency comparison has two checks; the slowdown is sized on the first, the median."""
    seconds = statistics.median(each.seconds for each in found)
    verdicts: Counter[str] = Counter(each.checks[0].verdict for each in found)
    _say(f"  {name}: {_counts(verdicts)}; median {seconds:.1f} s a verdict")
    for index, check in enumerate(found[0].checks[1:], 1):
        _say(
            f"    {check.metric}: {_counts(Counter(each.checks[index].verdict for each in found))}"
        )
    return verdicts


def _counts(verdicts: Counter[str]) -> str:
    return ", ".join(f"{verdicts[each]} {each}" for each in ("pass", "fail", "inconclusive"))


def _repeat(times: int, action: Callable[[], Found]) -> list[Found]:
    found = []
    for index in range(1, times + 1):
        if sys.stdout.isatty():
            print(f"  {index} of {times}", end="\r", flush=True)
        found.append(action())
    return found


def _say(text: str) -> None:
    print(text, flush=True)
