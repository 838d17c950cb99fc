"""Exact checks: two sets or counts that must agree. They take one repeat, and no error rate."""

from collections.abc import Sequence
from dataclasses import replace

from fabricbench.claims.bench import Fabric
from fabricbench.errors import DeadTraffic
from fabricbench.model.results import Agreement, Check
from fabricbench.model.workloads import Metric, Reading
from fabricbench.sampling.protocol import Protocol, Side
from fabricbench.schedule.values import ScheduledLoad


def judge_exact_metrics(
    fabric: Fabric, old: Side, protocol: Protocol, loads: Sequence[ScheduledLoad]
) -> list[Check]:
    """Record and return a check for each exact metric of these loads, from its first repeat."""
    bench = fabric.bench
    wanted = [
        (scheduled.load, metric)
        for scheduled in loads
        for metric in bench.workload(scheduled.load).metrics
        if metric.is_exact
    ]
    cells = [(side, load) for load, _ in wanted for side in (fabric.side, old)]
    bench.sampler.collect(protocol, cells, repeats=1)
    samples = bench.run.samples[protocol]
    for cell in cells:
        if cell in samples.deaths:
            raise DeadTraffic(samples.deaths[cell])

    checks = []
    for load, metric in wanted:
        readings = samples.of([(fabric.side, load), (old, load)])[0]
        agreement = _agreement(metric, readings[fabric.side, load], readings[old, load])
        check = Check.exact(bench.test, fabric.name, metric.name, agreement, load.workload)
        check = replace(check, direction=load.direction, ip=load.ip, stage=load.stage)
        checks.append(bench.run.results.add_check(check))
    return checks


def _agreement(metric: Metric, new: Reading, old: Reading) -> Agreement:
    """Compare the metric's two sets, or its two counts. Its unit says what they hold."""
    name, item = metric.name, metric.wall_unit
    if name in new.sets:
        return Agreement.of_sets(item, new.sets[name], old.sets[name])
    return Agreement(item, round(new.values[name]), round(old.values[name]))
