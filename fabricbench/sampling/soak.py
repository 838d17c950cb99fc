"""Keep one pair of builds under mixed load, and sum it up in a bounded number of periods."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from fabricbench.errors import DeadTraffic
from fabricbench.host.clock import clock
from fabricbench.model.messages import DropFlow, ReadFlow, ReadUsage
from fabricbench.model.workloads import CPU_CALIBRATION, Reading
from fabricbench.sampling.protocol import Cell, Protocol, Readings, Round, Side, Step
from fabricbench.sampling.rounds import Runner, ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.timings import Slicing

LEAST_PERIODS, MOST_PERIODS = 8, 120
_SECONDS_A_READING = 1  # at most, since the agent keeps every slice until it is read
_CYCLES_A_CALIBRATION = 2


@dataclass(frozen=True)
class Period:
    seconds: float
    """From the soak's start to this period's end."""
    readings: Readings
    cores: dict[Side, float]
    megabytes: dict[Side, float]
    woken: Readings
    """Of the idle flows, which speak after the last period."""


def soak(run: Run, sampler: Sampler, protocol: Protocol, seconds: float) -> Iterator[Period]:
    """The flows of all steps stay open throughout. All but the idle take turns without a pause."""
    sides, builds = protocol.sides, sampler.checked_builds(protocol.sides)
    runner = Runner(builds, run.registry.workloads, run.budget, Round(next(run.round_numbers)))
    workloads = run.registry.workloads
    idle = [k for k in protocol.steps if workloads[k.cells[0][1].workload].manner == "idle"]
    busy = [k for k in protocol.steps if k not in idle]
    for step in idle:
        runner.open(step)
    for step in busy:
        runner.open(step)
        runner.warm(step)
    has_vms = any(side.topology.has_own_kernels for side in sides)
    turn = run.timings.with_vms if has_vms else run.timings.soak
    periods = min(max(round(seconds), LEAST_PERIODS), MOST_PERIODS)
    start, before = clock.monotonic(), ask_all(builds, ReadUsage())
    for number in count(1):
        readings = _mean(_readings(runner, busy, turn, start + seconds * number / periods))
        after = ask_all(builds, ReadUsage())
        cores = {side: after[side].cores_since(before[side]) for side in sides}
        elapsed, before = clock.monotonic() - start, after
        is_last = number >= LEAST_PERIODS and (number == periods or elapsed >= seconds)
        woken = _wake(runner, idle, busy) if is_last else {}
        yield Period(elapsed, readings, cores, {k: after[k].megabytes for k in sides}, woken)
        if is_last:
            return


def _wake(runner: Runner, idle: Sequence[Step], busy: Sequence[Step]) -> Readings:
    runner.ask([cell for step in busy for cell in step.cells], lambda _, load: DropFlow(load))
    for step in idle:
        runner.measure(step)
    _require_alive(runner.round)
    return runner.round.readings


def _require_alive(found: Round) -> None:
    for error in (*found.faults.values(), *map(DeadTraffic, found.deaths.values())):
        raise error


def _readings(
    runner: Runner, steps: Sequence[Step], turn: Slicing, deadline: float
) -> Iterator[Readings]:
    """At least one."""
    found = runner.round
    while True:
        due = min(deadline, clock.monotonic() + _SECONDS_A_READING)
        for cycle in count():
            for step in shuffled(steps):
                runner.take_turns(step.cells, turn, cycle % _CYCLES_A_CALIBRATION == 0)
            if clock.monotonic() > due or found.deaths or found.faults:
                break
        readings = runner.ask(
            [cell for step in steps for cell in step.cells], lambda _, k: ReadFlow(k)
        )
        _require_alive(found)
        yield readings
        if clock.monotonic() > deadline:
            return


def _mean(rounds: Iterator[Readings]) -> Readings:
    values: dict[Cell, Counter[str]] = defaultdict(Counter)
    carried: dict[Cell, Counter[str]] = defaultdict(Counter)
    core_microseconds, number = 0.0, 0
    for each in rounds:
        number += 1
        core_microseconds += statistics.fmean(k.counts[CPU_CALIBRATION] for k in each.values())
        for cell, reading in each.items():
            values[cell].update(reading.values)
            carried[cell].update(reading.carried)
    return {
        cell: Reading(
            {name: total / number for name, total in own.items()},
            {CPU_CALIBRATION: core_microseconds / number},
            carried=dict(carried[cell]),
        )
        for cell, own in values.items()
    }
