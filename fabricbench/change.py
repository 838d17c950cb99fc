"""Did a change make a fabric slower? Compare it with another site, or with stored runs."""

from fabricbench import reasons
from fabricbench.baseline import compare_with_baselines
from fabricbench.bench import Fabric, mean_counts
from fabricbench.claims import measure, uphold
from fabricbench.metrics import Load
from fabricbench.question import Question
from fabricbench.results import Check
from fabricbench.station import Station
from fabricbench.trial import Side


def is_no_slower(fabric: Fabric) -> bool:
    """The claim of a test marked `change`, which runs only under --against or --baseline."""
    lab = fabric.bench.lab
    # Floors, whose figures a baseline holds, go only forward along named paths.
    ways = ["forward"] if lab.plan.baselines and fabric.topology.paths else lab.plan.directions
    figures = [
        measure(fabric, probe, direction)
        for probe in fabric.bench.probes
        for direction in fabric.topology.directions(ways)
    ]
    loads = [figure.load("quiet") for figure in figures]
    if not lab.reference:
        return uphold(fabric.bench, compare_with_baselines(fabric, loads))
    loads += [figure.load("unconstrained") for figure in figures if figure.metric == "tcp"]
    return uphold(fabric.bench, compare_sites(fabric, lab.reference, loads))


def compare_sites(fabric: Fabric, reference: Station, loads: list[Load]) -> list[Check]:
    bench = fabric.bench
    ours, theirs = fabric.side, Side(reference, fabric.topology)
    questions = [
        Question(
            kind="against",
            subject=fabric.name,
            metric=metric.name,
            load=load,
            side=ours,
            limit=bench.lab.plan.limit_of_change(metric.name, load),
            over=(theirs, load),
            as_speed=True,
        )
        for load in loads
        for metric in load.metrics
    ]
    checks = bench.decide(questions)
    if all(check.verdict != "fail" for check in checks):
        return checks
    settings = bench.trial.settings()
    differences = [
        *reasons.differing_environments(ours.station.environment, reference.environment),
        *reasons.differing_settings(settings[ours], settings[theirs]),
    ]
    for question, check in zip(questions, checks, strict=True):
        if check.verdict == "fail":
            here, there = (
                mean_counts(bench.trial.readings(side, question.load)) for side in (ours, theirs)
            )
            check.reasons = [*differences, *reasons.differing_counts(here, there)]
    return checks
