"""Put what was sampled into the run's results."""

import statistics
from collections.abc import Iterable, Iterator

from fabricbench.claims.bench import Bench
from fabricbench.model.results import Measurement
from fabricbench.model.workloads import Reading
from fabricbench.sampling.protocol import Cell, Samples
from fabricbench.topology.drawing import draw


def record(bench: Bench, samples: Samples, cells: Iterable[Cell]) -> None:
    """In place of what the test has recorded of the same rounds."""
    results = bench.run.results
    own = {_identity(k): k for k in results.measurements if k.test == bench.test}
    for side, load in dict.fromkeys(cells):
        if bench.yardstick and side == bench.yardstick.side:
            continue
        if side.topology.digest not in results.fabrics:
            results.fabrics[side.topology.digest] = draw(side.topology)
        for each in _measurements(bench, samples, (side, load)):
            if earlier := own.get(_identity(each)):
                vars(earlier).update(vars(each))
            else:
                results.measurements.append(each)


def mean_counts(readings: list[Reading]) -> dict[str, float]:
    names = [name for name in readings[0].counts if all(name in each.counts for each in readings)]
    return {name: statistics.fmean(each.counts[name] for each in readings) for name in names}


def _identity(own: Measurement) -> tuple[object, ...]:
    load = own.metric, own.form, own.direction, own.streams, own.offered, own.ip, own.stage
    return own.site, own.topology, own.rounds[0], *load


def _measurements(bench: Bench, samples: Samples, cell: Cell) -> Iterator[Measurement]:
    (side, load), readings = cell, samples.readings(cell)
    timelines = [each.timeline for each in readings if each.timeline]
    for metric in bench.workload(load).metrics if readings else ():
        values = [reading.values[metric.name] for reading in readings]
        yield Measurement(
            test=bench.test,
            fabric=side.topology.name,
            metric=metric.name,
            unit=metric.unit(side.connection.target.clock),
            value=metric.mean(values),
            samples=values,
            form=load.form,
            direction=load.direction,
            streams=load.streams,
            site=side.connection.name,
            topology=side.topology.digest,
            counts=mean_counts(readings),
            settings=readings[0].settings,
            offered=load.rate,
            inventory=bench.run.inventories.get(side, {}),
            ip=load.ip,
            stage=load.stage,
            rounds=[each.number for each in samples.rounds if cell in each.readings],
            higher_is_better=metric.higher_is_better,
            base=metric.base,
            timelines=timelines if metric.kind in ("", "operation_gap") else [],
        )
