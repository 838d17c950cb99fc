"""Claims about full-size UDP at offered rates. Rates are in Gbit/s."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import decide, require_passed
from fabricbench.claims.goals import goal_of
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic
from fabricbench.formatting import number
from fabricbench.model.limits import Limit
from fabricbench.model.workloads import Load
from fabricbench.registry.catalog import METRICS
from fabricbench.sampling.protocol import Cell, Protocol, Samples, Side
from fabricbench.schedule.repeats import FOR_A_CHART, FOR_A_MINIMUM
from fabricbench.stats.sequential import Prior

_SHARES_OF_SATURATION = (0.1, 0.5, 0.8, 1, 1.25, 2)
# iperf3 holds a rate that it can reach to about 1%.
_NOISE_IF_PACED = Prior(deviation=0.03, degrees=15, least=0.03)


@dataclass(frozen=True)
class Point:
    """What was sent and received at one offered rate, in one repeat."""

    offered: float
    sent: float
    received: float


def sweep(fabric: Fabric, rates: Sequence[float] = ()) -> list[Point]:
    """Measure a fabric at each offered rate, and return a point for each repeat of each.

    With no `rates`, the points lie around what gets through from an unbounded sender.
    """
    bench, side = fabric.bench, fabric.side
    bench.note_a_claim()
    sides = bench.sampler.group.sides if bench.is_lined_up else [side]
    rates_by_side = dict.fromkeys(sides, rates)
    if bench.proves_traffic_only or not rates:
        unbounded = _collect(bench, side, dict.fromkeys(sides, (None,)), repeats=1)
        if bench.proves_traffic_only:
            values = unbounded.readings((side, _load(None)))[0].values
            return [Point(values["udp_sent"], values["udp_sent"], values["udp_received"])]
        rates_by_side = {charted: _around_saturation(unbounded, charted) for charted in sides}

    repeats = max(FOR_A_CHART.least, bench.timings.least_repeats)
    samples = _collect(bench, side, rates_by_side, repeats)
    record(bench, samples, [(side, _load(rate)) for rate in rates_by_side[side]])
    points = []
    for rate in rates_by_side[side]:
        for reading in samples.readings((side, _load(rate))):
            points.append(Point(rate, reading.values["udp_sent"], reading.values["udp_received"]))
    return points


def delivers(fabric: Fabric, rate: float, share: float) -> bool:
    """Claim that at least `share` of an offered `rate` arrives."""
    bench, load = fabric.bench, _load(float(rate))
    check = PendingCheck(
        kind="floor",
        subject=f"{fabric.name}, offered {number(rate)}",
        metric=METRICS["udp_received"],
        limit=share.scaled(rate) if isinstance(share, Limit) else share * rate,
        prior=_NOISE_IF_PACED,
        tops=((fabric.side, load),),
    )
    protocol = bench.protocol([load])
    goal = goal_of(bench, protocol, FOR_A_MINIMUM)
    return require_passed(bench, decide(bench, protocol, {check: goal}))


def _collect(
    bench: Bench, tested: Side, rates: Mapping[Side, Sequence[float | None]], repeats: int
) -> Samples:
    """Sample each side at its rates, in rounds that all share. `tested` must carry them all."""
    cells: dict[Side, list[Cell]] = {}
    for side, rates_of_side in rates.items():
        cells[side] = [(side, _load(rate)) for rate in rates_of_side]
    steps = []
    for nth_cells in zip_longest(*cells.values()):  # the sides take turns at their nth rates
        steps.append(bench.step([cell for cell in nth_cells if cell]))
    protocol = Protocol(tuple(rates), tuple(steps))
    bench.sampler.collect(protocol, cells[tested], repeats)
    samples = bench.run.samples[protocol]
    for cell in cells[tested]:
        if cell in samples.deaths:
            raise DeadTraffic(samples.deaths[cell])
    return samples


def _around_saturation(unbounded: Samples, side: Side) -> list[float]:
    """Return round rates below and above what a side received from an unbounded sender."""
    readings = unbounded.readings((side, _load(None)))
    if not readings:
        return []
    saturation = readings[0].values["udp_received"]
    return [float(f"{share * saturation:.2g}") for share in _SHARES_OF_SATURATION]


def _load(rate: float | None) -> Load:
    """Return the load of one offered rate. None is as fast as the sender can go."""
    return Load("offered", "peak", rate=rate)
