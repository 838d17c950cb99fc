"""Record what stands behind the verdict on a change, and what does not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from fabricbench.claims.bench import Fabric
from fabricbench.model.details import ConnectionsHeld, Silence, Sustained
from fabricbench.model.omissions import Omission
from fabricbench.model.results import Coverage
from fabricbench.model.uncarried import Uncarried
from fabricbench.model.workloads import (
    CONNECTIONS_HELD,
    FORGOTTEN,
    SENDER_BOUND,
    SILENT_SECONDS,
    Load,
    Reading,
    Stage,
    metrics_of,
)
from fabricbench.sampling.protocol import Protocol, Readings

_WHOLE_SHARE = 0.8  # of an amount; what a part leaves in the socket is not counted


def record_coverage(
    fabric: Fabric,
    measured: Mapping[Protocol, Sequence[Load]],
    uncarried: Mapping[Load, Uncarried],
) -> Coverage:
    """Add to the results what the new side carried of the test's loads, and what was left out."""
    bench = fabric.bench
    readings: dict[Load, list[Reading]] = {}
    rounds: list[Readings] = []
    for protocol, loads in measured.items():
        samples = bench.run.samples[protocol]
        rounds += [taken.readings for taken in samples.rounds]
        readings |= {load: samples.readings((fabric.side, load)) for load in loads}

    coverage = Coverage(bench.test, fabric.name)
    coverage.omissions += bench.scheduled.omissions
    coverage.omissions += [Omission.of_load(why.reason, load) for load, why in uncarried.items()]
    for load, of_load in readings.items():
        is_held_back = any(reading.counts.get(SENDER_BOUND) for reading in of_load)
        if is_held_back and bench.environment.may_cap_the_sender:
            coverage.omissions.append(Omission.of_load("held_back", load))
        for reading in of_load:
            coverage.add(reading.carried)
    workloads = bench.run.registry.workloads.values()
    coverage.sustained_metrics += metrics_of(
        workload for workload in workloads if workload.is_lasting
    )
    coverage.sustained_amounts += _sustained(fabric, readings)
    note_what_was_held(coverage, fabric, rounds)
    bench.run.results.coverage.append(coverage)
    return coverage


def note_what_was_held(
    coverage: Coverage, fabric: Fabric, rounds: Sequence[Readings], stage: Stage = "fresh"
) -> None:
    """Note the fewest connections at once, and each idle flow's shortest silence.

    An idle flow that the old side forgot shows nothing of the new side, so it counts as left out.
    """
    connections: list[float] = []
    silences: dict[str, list[float]] = defaultdict(list)
    for readings in rounds:
        for (side, load), reading in readings.items():
            counts = reading.counts
            if side != fabric.side:
                omission = Omission.of_load("forgotten_by_old", replace(load, stage=stage))
                if counts.get(FORGOTTEN) and omission not in coverage.omissions:
                    coverage.omissions.append(omission)
                continue
            if CONNECTIONS_HELD in counts:
                connections.append(counts[CONNECTIONS_HELD])
            if SILENT_SECONDS in counts:
                silences[load.workload].append(counts[SILENT_SECONDS])
    if connections:
        coverage.held_flows.append(ConnectionsHeld(min(connections)))
    coverage.held_flows += [Silence(name, min(seconds)) for name, seconds in silences.items()]


def _sustained(fabric: Fabric, by_load: Mapping[Load, Sequence[Reading]]) -> Iterator[Sustained]:
    """Yield what one repeat of each sustained load carried, on average."""
    for load, readings in by_load.items():
        traffic = fabric.bench.workload(load).traffic
        if not (traffic and traffic.amount and readings):
            continue
        item = [name for name in readings[0].carried if name != "seconds"][-1]
        amount = fmean(reading.carried[item] for reading in readings)
        seconds = fmean(reading.carried["seconds"] for reading in readings)
        short_of = traffic.amount if amount < _WHOLE_SHARE * traffic.amount else None
        yield Sustained(load.direction, item, amount, seconds, short_of)
