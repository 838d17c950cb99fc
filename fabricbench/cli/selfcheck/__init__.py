"""Compare identical pairs, and pairs with an injected slowdown, and count the wrong verdicts."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.selfcheck.resolution import smallest_tolerance
from fabricbench.cli.selfcheck.rig import Comparison, Rig, compare, long_run
from fabricbench.cli.selfcheck.usual_method import compare_usually
from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.host.lock import machine_lock
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.exit_status import exit_status
from fabricbench.model.options import OPTIONS, Options
from fabricbench.model.plan import Plan
from fabricbench.model.run_description import RunDescription
from fabricbench.model.target import Target
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import TRAFFIC_SOURCES, Load
from fabricbench.plugin import option_values as values
from fabricbench.registry.catalog import GATE_WORKLOADS
from fabricbench.registry.limits_reader import load_limits
from fabricbench.sampling.run import Run
from fabricbench.target.facts import DATAPATH_CHOICES, choose_datapath

Outcome = TypeVar("Outcome")
_MOST_REPEATS = 1000


def main(arguments: list[str]) -> int:
    parser = _parser()
    parsed, description = parser.parse_run(arguments)
    _refuse_other_options(parser, description)
    plan = _read_plan(description.options)
    assert plan.tolerance
    slowdown = values.read_fraction("--slowdown", parsed.slowdown)
    if slowdown <= plan.tolerance:
        raise BadInput("--slowdown must be more than --tolerance, or there is nothing to detect")
    metrics = _given_or(description.options.metrics, "tcp")
    workloads = values.read_choices("--metrics", metrics, GATE_WORKLOADS)
    pairs = values.read_count("--pairs", parsed.pairs, _MOST_REPEATS)
    slow_pairs = values.read_count("--slow-pairs", parsed.slow_pairs, _MOST_REPEATS)
    # An interval needs two repeats.
    long_repeats = max(2, values.read_count("--long-run", parsed.long_run, _MOST_REPEATS))
    usual_pairs = 0
    if parsed.usual_method is not None:
        usual_pairs = values.read_count("--usual-method", parsed.usual_method, _MOST_REPEATS)

    wrong_verdicts = 0
    with machine_lock(_say), temporary_folder() as folder:
        rig = Rig(plan, Path(folder))
        datapath = plan.target.datapath
        _say(f"One OVS bridge, {datapath} datapath, tolerance {plan.tolerance * 100:g}%")
        for workload in workloads:
            load = Load(workload, "quiet")
            _say(f"\n{workload}")
            with rig.targets() as run:
                wrong_verdicts += _count_false_alarms(run, load, pairs)
            rules = rig.rules_for(load, slowdown)
            with rig.targets(rules) as run:
                wrong_verdicts += _count_misses(run, load, slow_pairs, long_repeats, rules)
            if usual_pairs and workload == "tcp":
                _try_usual_method(rig, rules, usual_pairs)
    return exit_status(["fail" if wrong_verdicts else "pass"])


def _parser() -> RunParser:
    parser = RunParser(
        "selfcheck",
        __doc__,
        "By default it tries tcp, at a tolerance of 5%. The exit status is 1 if any verdict was "
        "wrong.",
    )
    for flag, default, meaning in (
        ("--pairs", "20", "identical pairs"),
        ("--slow-pairs", "10", "pairs with the slowdown"),
        ("--slowdown", "10%", "the slowdown to aim for"),
        ("--long-run", "40", "repeats that give its true size"),
    ):
        parser.add_argument(flag, default=default, help=f"{meaning} (default: %(default)s)")
    parser.add_argument("--usual-method", metavar="N", help="also try N of each kind that way")
    return parser


def _refuse_other_options(parser: RunParser, description: RunDescription) -> None:
    """selfcheck starts no pytest, so it takes only a few of a run's options."""
    taken = [option.flag for option in OPTIONS.values() if "selfcheck" in option.commands]
    others = description.without(*taken).words
    if others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")


def _read_plan(options: Options) -> Plan:
    datapath = _given_or(options.datapath, "auto")
    target = Target(choose_datapath(values.read_choice("--datapath", datapath, DATAPATH_CHOICES)))
    traffic = _given_or(options.traffic, "generator")
    return Plan(
        target,
        load_limits(DEFAULT_LIMITS, None, environment_of(target).regime),
        tolerance=values.read_fraction("--tolerance", _given_or(options.tolerance, "5%")),
        traffic=values.read_choice("--traffic", traffic, TRAFFIC_SOURCES),
    )


def _given_or(text: str | None, default: str) -> str:
    return default if text is None else text


def _count_false_alarms(run: Run, load: Load, pairs: int) -> int:
    """Compare identical sides, print how that went, and return how many comparisons failed."""
    comparisons = _repeat(pairs, lambda: compare(run, load))
    failures = _print_verdicts("identical pairs", comparisons)["fail"]
    _say(f"  false-alarm rate: {failures} of {pairs} ({failures / pairs:.0%})")
    log_ratios = [ratio for comparison in comparisons for ratio in comparison.log_ratios]
    seconds_per_repeat = sum(comparison.seconds for comparison in comparisons) / len(log_ratios)
    smallest = smallest_tolerance(log_ratios, seconds_per_repeat, run.timings)
    _say(f"  standard deviation of one repeat: {statistics.stdev(log_ratios):.1%}")
    if smallest:
        _say(f"  smallest tolerance: {smallest * 100:g}%")
    else:
        _say("  smallest tolerance: none up to 50%")
    return failures


def _count_misses(run: Run, load: Load, pairs: int, long_repeats: int, rules: int) -> int:
    """Compare a slowed side with a sound one, and return how many comparisons wrongly passed."""
    true_size = long_run(run, load, long_repeats)
    low, high = true_size.interval(0.025)
    _say(
        f"  injected slowdown: {1 - math.exp(true_size.mean):.1%} "
        f"({1 - high:.1%} to {1 - low:.1%}), "
        f"from {rules} idle firewall rules, by {long_repeats} repeats"
    )
    verdicts = _print_verdicts("slowed pairs", _repeat(pairs, lambda: compare(run, load)))
    _say(f"  detection rate: {verdicts['fail']} of {pairs} ({verdicts['fail'] / pairs:.0%})")
    workload = run.registry.workloads[load.workload]
    metric = run.registry.metrics[load.workload]
    if high >= limit_of_change(run.plan, workload, metric, load):
        _say("  the slowdown may lie within the tolerance, so a pass is not counted as wrong")
        return 0
    return verdicts["pass"]


def _try_usual_method(rig: Rig, rules: int, pairs: int) -> None:
    _say("  the usual method (three 10 s runs a side, 10% threshold on the means):")
    for name, injected_rules in (("identical", 0), ("slowed", rules)):
        with rig.targets(injected_rules) as run:
            comparisons = _repeat(pairs, lambda: compare_usually(run))
        verdicts = _tally(comparison.verdict for comparison in comparisons)
        ratios = [comparison.ratio for comparison in comparisons]
        seconds = statistics.median(comparison.seconds for comparison in comparisons)
        _say(
            f"    {name} pairs: {verdicts}; "
            f"ratios {min(ratios):.2f} to {max(ratios):.2f}, mean {statistics.fmean(ratios):.2f}; "
            f"median {seconds:.0f} s a verdict"
        )


def _print_verdicts(heading: str, comparisons: Sequence[Comparison]) -> Counter[str]:
    """Print the verdicts of each check, and return the counts of the first.

    A latency comparison has two checks, and the slowdown is sized on the first, the median.
    """
    seconds = statistics.median(comparison.seconds for comparison in comparisons)
    first_verdicts = [comparison.checks[0].verdict for comparison in comparisons]
    _say(f"  {heading}: {_tally(first_verdicts)}; median {seconds:.1f} s a verdict")
    for index, check in enumerate(comparisons[0].checks[1:], 1):
        verdicts = (comparison.checks[index].verdict for comparison in comparisons)
        _say(f"    {check.metric}: {_tally(verdicts)}")
    return Counter(first_verdicts)


def _tally(verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("pass", "fail", "inconclusive"))


def _repeat(times: int, action: Callable[[], Outcome]) -> list[Outcome]:
    """Call `action` so many times, with a counter on a terminal."""
    outcomes = []
    for index in range(1, times + 1):
        if sys.stdout.isatty():
            print(f"  {index} of {times}", end="\r", flush=True)
        outcomes.append(action())
    return outcomes


def _say(text: str) -> None:
    print(text, flush=True)
