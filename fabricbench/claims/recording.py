"""Put what was sampled and judged into the run's results."""

import statistics
from collections.abc import Iterable, Iterator

from fabricbench.model.results import Check, Measurement
from fabricbench.model.workloads import Load, Reading, Workload
from fabricbench.sampling.rounds import Cell, Side
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.topology.drawing import draw


def record(
    run: Run, test: str, sampler: Sampler, cells: Iterable[Cell], checks: Iterable[Check]
) -> None:
    results = run.results
    for side, load in dict.fromkeys(cells):
        if side.topology.digest not in results.fabrics:
            results.fabrics[side.topology.digest] = draw(side.topology)
        workload = run.registry.workloads[load.workload]
        results.measurements += _measurements(test, sampler, side, load, workload)
    results.checks += checks


def mean_counts(readings: list[Reading]) -> dict[str, float]:
    names = [name for name in readings[0].counts if all(name in each.counts for each in readings)]
    return {name: statistics.fmean(each.counts[name] for each in readings) for name in names}


def _measurements(
    test: str, sampler: Sampler, side: Side, load: Load, workload: Workload
) -> Iterator[Measurement]:
    readings = sampler.readings(side, load)
    for metric in workload.metrics if readings else ():
        samples = [reading.values[metric.name] for reading in readings]
        yield Measurement(
            test=test,
            fabric=side.topology.name,
            metric=metric.name,
            unit=metric.unit(side.connection.target.clock),
            value=metric.mean(samples),
            samples=samples,
            form=load.form,
            direction=load.direction,
            streams=load.streams,
            site=side.connection.name,
            topology=side.topology.digest,
            counts=mean_counts(readings),
            settings=readings[0].settings,
            offered=load.rate,
            inventory=sampler.inventories.get(side, {}),
            ip=load.ip,
            stage=load.stage,
            rounds=sampler.round_numbers(side, load),
            higher_is_better=metric.higher_is_better,
            base=metric.base,
        )
