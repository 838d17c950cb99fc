"""Keep one pair of builds under mixed load, and sum it up in a bounded number of periods."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fabricbench.environments.timings import Slicing
from fabricbench.errors import DeadTraffic
from fabricbench.host.clock import clock
from fabricbench.model.messages import DropFlow, ReadFlow, ReadUsage
from fabricbench.model.workloads import CPU_CALIBRATION, Reading
from fabricbench.sampling.protocol import Cell, Protocol, Readings, Round, Side, Step
from fabricbench.sampling.rounds import Runner, ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler

LEAST_PERIODS = 8
MOST_PERIODS = 120
_MOST_SECONDS_BETWEEN_READINGS = 1  # the agent keeps every slice until it is read
_CYCLES_BETWEEN_CALIBRATIONS = 2


@dataclass(frozen=True)
class Period:
    """A period has the mean readings of one stretch of a soak, and what the daemons used."""

    seconds: float
    """The period ended this long after the soak's start."""
    readings: Readings
    cores: dict[Side, float]
    megabytes: dict[Side, float]
    woken: Readings
    """The idle flows speak after the last period, which has their readings here."""


def soak(run: Run, sampler: Sampler, protocol: Protocol, seconds: float) -> Iterator[Period]:
    """Yield each period as it ends.

    The flows of all steps stay open throughout. All but the idle ones take turns without a pause.
    """
    workloads = run.registry.workloads
    builds = sampler.checked_builds(protocol.sides)
    runner = Runner(builds, workloads, run.budget, Round(next(run.round_numbers)))
    idle = [step for step in protocol.steps if workloads[step.load.workload].manner == "idle"]
    busy = [step for step in protocol.steps if step not in idle]
    for step in idle:
        runner.open(step)
    for step in busy:
        runner.open(step)
        runner.warm(step)

    has_vms = any(side.topology.has_own_kernels for side in protocol.sides)
    turn = run.timings.with_vms if has_vms else run.timings.soak
    periods = min(max(round(seconds), LEAST_PERIODS), MOST_PERIODS)
    start = clock.monotonic()
    usage_before = ask_all(builds, ReadUsage())
    for number in range(1, periods + 1):
        deadline = start + seconds * number / periods
        readings = _mean(_readings_until(deadline, runner, busy, turn))
        usage = ask_all(builds, ReadUsage())
        cores = {side: usage[side].cores_since(usage_before[side]) for side in protocol.sides}
        megabytes = {side: usage[side].megabytes for side in protocol.sides}
        usage_before = usage
        elapsed = clock.monotonic() - start
        # On a slow fabric, the time may be over before the periods are.
        if number == periods or (number >= LEAST_PERIODS and elapsed >= seconds):
            yield Period(elapsed, readings, cores, megabytes, _wake(runner, idle, busy))
            return
        yield Period(elapsed, readings, cores, megabytes, woken={})


def _wake(runner: Runner, idle: Sequence[Step], busy: Sequence[Step]) -> Readings:
    """End the busy flows, let the idle ones speak, and return their readings."""
    runner.ask(_cells_of(busy), lambda _, load: DropFlow(load))
    for step in idle:
        runner.measure(step)
    _require_alive(runner.round)
    return runner.round.readings


def _readings_until(
    deadline: float, runner: Runner, steps: Sequence[Step], turn: Slicing
) -> Iterator[Readings]:
    """Let the flows take turns until the deadline, and yield at least one reading of them all."""
    while True:
        next_reading = min(deadline, clock.monotonic() + _MOST_SECONDS_BETWEEN_READINGS)
        for cycle in itertools.count():
            calibrates = cycle % _CYCLES_BETWEEN_CALIBRATIONS == 0
            for step in shuffled(steps):
                runner.take_turns(step.cells, turn, calibrates)
            if clock.monotonic() > next_reading or runner.round.deaths or runner.round.faults:
                break
        readings = runner.ask(_cells_of(steps), lambda _, load: ReadFlow(load))
        _require_alive(runner.round)
        yield readings
        if clock.monotonic() > deadline:
            return


def _require_alive(soaked: Round) -> None:
    if soaked.faults:
        raise next(iter(soaked.faults.values()))
    if soaked.deaths:
        raise DeadTraffic(next(iter(soaked.deaths.values())))


def _cells_of(steps: Sequence[Step]) -> list[Cell]:
    return [cell for step in steps for cell in step.cells]


def _mean(all_readings: Iterator[Readings]) -> Readings:
    """Return one reading for each cell, with its mean values and all that it carried."""
    value_totals: dict[Cell, Counter[str]] = defaultdict(Counter)
    carried: dict[Cell, Counter[str]] = defaultdict(Counter)
    calibrations = []
    for readings in all_readings:
        microseconds = (reading.counts[CPU_CALIBRATION] for reading in readings.values())
        calibrations.append(statistics.fmean(microseconds))
        for cell, reading in readings.items():
            value_totals[cell].update(reading.values)
            carried[cell].update(reading.carried)
    return {
        cell: Reading(
            {metric: total / len(calibrations) for metric, total in totals.items()},
            {CPU_CALIBRATION: statistics.fmean(calibrations)},
            carried=dict(carried[cell]),
        )
        for cell, totals in value_totals.items()
    }
