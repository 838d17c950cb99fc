"""Record what stands behind the verdict on a change, and what does not."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fabricbench.claims.bench import Fabric
from fabricbench.claims.pilot import CRASHES, denial
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.results import Coverage
from fabricbench.model.workloads import (
    CONNECTIONS_HELD,
    FORGOTTEN,
    NOT_OUTLASTED,
    SENDER_BOUND,
    SILENT_SECONDS,
    Load,
    Reading,
    Stage,
    metrics_of,
)
from fabricbench.report import wording
from fabricbench.sampling.protocol import Protocol, Readings

_WHOLE_SHARE = 0.8  # of an amount; what a part leaves in the socket is not counted


def record_coverage(
    fabric: Fabric, protocols: Sequence[Protocol], uncarried: Mapping[Load, str]
) -> Coverage:
    bench = fabric.bench
    readings = {
        load: bench.run.samples[protocol].readings((side, load))
        for protocol in protocols
        for step in protocol.steps
        for side, load in step.cells
        if side == fabric.side
    }
    left_out = {reason: names for reason, names in _unasked(fabric) if names}
    for load, symptom in uncarried.items():
        reason = (
            CRASHES if symptom == CRASHES else denial(fabric.topology, load, bench.workload(load))
        )
        names = left_out.setdefault(reason or "the old side does not carry it", [])
        names.append(wording.of_load(load, load.workload))
    held = [k for k, own in readings.items() if any(each.counts.get(SENDER_BOUND) for each in own)]
    if held and bench.plan.target.existing:
        names = [f"more speed of {wording.of_load(k, k.workload)}" for k in held]
        left_out["--max-rate holds it back"] = names
    lasting = [k for k in bench.run.registry.workloads.values() if k.is_lasting]
    sustained = list(_sustained(fabric, readings))
    coverage = Coverage(bench.test, fabric.name, {}, sustained, [*metrics_of(lasting)], left_out)
    for reading in (each for own in readings.values() for each in own):
        coverage.add(reading.carried)
    rounds = [k.readings for each in protocols for k in bench.run.samples[each].rounds]
    note_what_was_held(coverage, fabric, rounds)
    bench.run.results.coverage.append(coverage)
    return coverage


def note_what_was_held(
    coverage: Coverage, fabric: Fabric, rounds: Sequence[Readings], stage: Stage = "fresh"
) -> None:
    """The fewest connections at once, and each idle flow's shortest silence."""
    held, silences = list[float](), defaultdict[str, list[float]](list)
    for (side, load), reading in (each for own in rounds for each in own.items()):
        counts = reading.counts
        if side == fabric.side:
            held += [counts[CONNECTIONS_HELD]] if CONNECTIONS_HELD in counts else []
            silences[load.workload] += [counts[SILENT_SECONDS]] if SILENT_SECONDS in counts else []
        elif counts.get(FORGOTTEN):
            name = wording.of_load(replace(load, stage=stage), load.workload)
            names = coverage.left_out.setdefault(NOT_OUTLASTED, [])
            names += [name] * (name not in names)
    coverage.held += [f"{min(held):,.0f} connections at once"] if held else []
    coverage.held += [
        f"{name} silent for {wording.duration(min(own))}" for name, own in silences.items() if own
    ]


def _unasked(fabric: Fabric) -> Iterator[tuple[str, list[str]]]:
    plan, sendable = fabric.bench.plan, fabric.bench.run.registry.workloads
    if fabric.bench.is_brief:
        return  # the rest is another test's
    gate = [k for k, each in (WORKLOADS | sendable).items() if each.in_gate and not each.is_special]
    missing = [name for name in gate if name not in fabric.bench.workloads]
    if plan.target.existing:
        yield "only the generator runs at an end", [k for k in gate if k not in sendable]
        missing = [name for name in missing if name in sendable]
        is_sent = "first_packet" in fabric.bench.workloads
        yield "nothing is flushed there", ["a cold path for first_packet"] * is_sent
    if not plan.reference:
        yield "a baseline holds only what its run measured", [*missing, "IPv6"]
        return
    if plan.traffic == "tools":
        yield "--traffic tools cannot send it", [*(k for k in gate if k not in sendable), "IPv6"]
    yield "--metrics leaves it out", [name for name in missing if name in sendable]
    yield "--ip leaves it out", [f"IPv{each}" for each in (4, 6) if each not in plan.families]
    if 4 not in plan.families:
        own = (k for k in sendable.values() if not k.traffic and k.manner == "in_turns")
        yield "it has no IPv6", [each.name for each in own if each.name in fabric.bench.workloads]
    ways = [each for each in ("forward", "reverse") if each not in plan.directions]
    yield "--directions leaves it out", ways


def _sustained(fabric: Fabric, by_load: Mapping[Load, Sequence[Reading]]) -> Iterator[str]:
    for load, readings in by_load.items():
        traffic = fabric.bench.workload(load).traffic
        if traffic and traffic.amount and readings:
            mean = {
                k: statistics.fmean(r.carried[k] for r in readings) for k in readings[0].carried
            }
            seconds, (item, amount) = mean.pop("seconds"), mean.popitem()
            text = f"{wording.amount(amount, item)} {load.direction} in {wording.duration(seconds)}"
            if amount < _WHOLE_SHARE * traffic.amount:
                text += f", short of {wording.amount(traffic.amount, item)}"
            yield text
