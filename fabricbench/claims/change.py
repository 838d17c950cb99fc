"""Did a change make a fabric slower? Compare it with another target, or with stored runs."""

from fabricbench.claims import reasons
from fabricbench.claims.baseline import compare_with_baselines
from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.figures import measure, uphold
from fabricbench.claims.recording import mean_counts
from fabricbench.errors import DeadTraffic
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load
from fabricbench.report import wording
from fabricbench.sampling.rounds import Side
from fabricbench.target.connection import AgentConnection


def is_no_slower(fabric: Fabric) -> bool:
    """The claim of a test marked `change`, which runs only under --against or --baseline."""
    run = fabric.bench.run
    # Floors, whose figures a baseline holds, go only forward along named paths.
    ways = ["forward"] if run.plan.baselines and fabric.topology.paths else run.plan.directions
    figures = [
        measure(fabric, metric, direction)
        for metric in fabric.bench.workloads
        for direction in fabric.topology.directions(ways)
    ]
    loads = [figure.load("quiet") for figure in figures]
    if not run.reference:
        return uphold(fabric.bench, compare_with_baselines(fabric, loads))
    loads += [each.load(form) for each in figures for form in each.workload.paired_forms[1:]]
    return uphold(fabric.bench, compare_targets(fabric, run.reference, loads))


def compare_targets(fabric: Fabric, reference: AgentConnection, loads: list[Load]) -> list[Check]:
    bench = fabric.bench
    ours, theirs = fabric.side, Side(reference, fabric.topology)
    loads = loads if bench.proves_traffic_only else _covered(fabric, theirs, loads)
    pending = [
        PendingCheck(
            kind="against",
            subject=fabric.name,
            metric=metric,
            load=load,
            side=ours,
            limit=bench.plan.limit_of_change(metric.name, load),
            over=(theirs, load),
            as_speed=True,
        )
        for load in loads
        for metric in bench.run.registry.workloads[load.workload].metrics
    ]
    checks = bench.decide(pending)
    has_failed = any(check.verdict == "fail" for check in checks)
    if not has_failed and (not checks or ours.connection.target == reference.target):
        return checks
    if not bench.sampler.builds.keys() >= {ours, theirs}:  # the samples were an earlier test's
        bench.next_build(ours)
    settings = bench.sampler.settings()
    environments = ours.connection.environment, reference.environment
    changed = reasons.differing_settings(settings[ours], settings[theirs])
    differences = [*reasons.differing_environments(*environments), *changed]
    if not has_failed:
        bench.run.results.note(_what_was_compared(fabric.name, differences))
    for asked, check in zip(pending, checks, strict=True):
        if check.verdict == "fail":
            here, there = (
                mean_counts(bench.sampler.readings(side, asked.load)) for side in (ours, theirs)
            )
            check.reasons = [*differences, *reasons.differing_counts(here, there)]
    return checks


def _covered(fabric: Fabric, reference: Side, loads: list[Load]) -> list[Load]:
    """A change cannot harm what the fabric never carried."""
    dead = fabric.bench.sampler.survey(reference, loads)
    if len(dead) == len(loads):
        raise DeadTraffic(next(iter(dead.values())))
    if dead:
        names = "; ".join(wording.traffic(k.workload, "", k.direction) for k in dead)
        fabric.bench.run.results.note(
            f"Not covered on {fabric.name}, since the reference does not carry it: {names}."
        )
    return [load for load in loads if load not in dead]


def _what_was_compared(fabric: str, differences: list[str]) -> str:
    """That the scripts' names differ does not show that one of them did anything."""
    if shown := [each for each in differences if not each.startswith("tune: ")]:
        return f"The sides of {fabric} differ in {'; '.join(shown)}."
    return (
        f"Warning: the sides of {fabric} do not differ in any version, sysctl, offload, MTU, qdisc "
        "or count of rules and flows. The change may have done nothing."
    )
