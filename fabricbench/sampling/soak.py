"""Keep one pair of builds under mixed load, and sum it up in a bounded number of periods."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from fabricbench.host.clock import clock
from fabricbench.model.messages import ReadUsage
from fabricbench.model.workloads import CPU_CALIBRATION, Load, Reading
from fabricbench.sampling.rounds import Cell, Round, Side, Turns, ask_all, shuffled
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.schedule import Slicing

LEAST_PERIODS, MOST_PERIODS = 8, 120
_SECONDS_A_READING = 1  # at most, since the agent keeps every slice until it is read
_TURN = Slicing(1, 0.015, 0.001)
_CYCLES_A_CALIBRATION = 2


@dataclass(frozen=True)
class Period:
    seconds: float
    """From the soak's start to this period's end."""
    readings: Round
    cores: dict[Side, float]
    megabytes: dict[Side, float]


def soak(
    sampler: Sampler, sides: Sequence[Side], loads: Sequence[Load], seconds: float
) -> Iterator[Period]:
    """The flows stay open throughout, and take turns without a pause."""
    turns = sampler.turns(sides)
    for load in loads:
        turns.start(load)
    has_vms = any(side.topology.has_own_kernels for side in sides)
    turn = sampler.schedule.with_vms if has_vms else _TURN
    periods = min(max(round(seconds), LEAST_PERIODS), MOST_PERIODS)
    start, before = clock.monotonic(), ask_all(sampler.builds, ReadUsage())
    for number in count(1):
        readings = _mean(_readings(turns, loads, turn, start + seconds * number / periods))
        after = ask_all(sampler.builds, ReadUsage())
        cores = {side: after[side].cores_since(before[side]) for side in sides}
        elapsed, before = clock.monotonic() - start, after
        yield Period(elapsed, readings, cores, {side: after[side].megabytes for side in sides})
        if number >= LEAST_PERIODS and (number == periods or elapsed >= seconds):
            return


def _readings(
    turns: Turns, loads: Sequence[Load], turn: Slicing, deadline: float
) -> Iterator[Round]:
    """At least one."""
    while True:
        due = min(deadline, clock.monotonic() + _SECONDS_A_READING)
        for cycle in count():
            for load in shuffled(loads):
                turns.take_turn(load, turn, calibrate=cycle % _CYCLES_A_CALIBRATION == 0)
            if clock.monotonic() > due:
                break
        yield {cell: reading for load in loads for cell, reading in turns.read(load).items()}
        if clock.monotonic() > deadline:
            return


def _mean(rounds: Iterator[Round]) -> Round:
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
