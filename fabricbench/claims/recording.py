"""Put what was sampled into the run's results."""

import statistics
from collections.abc import Iterable, Iterator

from fabricbench.claims.bench import Bench
from fabricbench.model.results import Meaning, Measurement
from fabricbench.model.workloads import Reading
from fabricbench.sampling.protocol import Cell, Samples
from fabricbench.topology.drawing import draw


def record(bench: Bench, samples: Samples, cells: Iterable[Cell]) -> None:
    """Record the measurements of these loads, in place of the test's earlier ones of them."""
    results = bench.run.results
    positions = {
        _identity(measurement): position
        for position, measurement in enumerate(results.measurements)
        if measurement.test == bench.test
    }
    for side, load in dict.fromkeys(cells):
        if bench.yardstick and side == bench.yardstick.side:
            continue
        if side.topology.digest not in results.fabrics:
            results.fabrics[side.topology.digest] = draw(side.topology)
        for metric in bench.workload(load).metrics:
            results.metrics[metric.name] = Meaning(metric.description, metric.group)
        for measurement in _measurements(bench, samples, (side, load)):
            position = positions.get(_identity(measurement))
            if position is None:
                results.measurements.append(measurement)
            else:
                results.measurements[position] = measurement


def mean_counts(readings: list[Reading]) -> dict[str, float]:
    """Return the mean of each count that all of these readings have."""
    means = {}
    for name in readings[0].counts:
        if all(name in reading.counts for reading in readings):
            means[name] = statistics.fmean(reading.counts[name] for reading in readings)
    return means


def _identity(measurement: Measurement) -> tuple[object, ...]:
    """Return what a measurement shares with the one that replaces it after further rounds."""
    return measurement.site, measurement.topology, measurement.rounds[0], measurement.key


def _measurements(bench: Bench, samples: Samples, cell: Cell) -> Iterator[Measurement]:
    """Yield a measurement for each metric of one load on one side, if it has any reading."""
    side, load = cell
    readings = samples.readings(cell)
    if not readings:
        return
    timelines = [reading.timeline for reading in readings if reading.timeline]
    for metric in bench.workload(load).metrics_on(bool(side.connection.target.kernel)):
        if metric.is_exact:  # its check holds what was compared
            continue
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
            rounds=[taken.number for taken in samples.rounds if cell in taken.readings],
            higher_is_better=metric.higher_is_better,
            base=metric.base,
            # Of an operation's figures, only its gap is about the packets of a timeline.
            timelines=timelines if metric.kind in ("", "operation_gap") else [],
        )
