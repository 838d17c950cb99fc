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
from fabricbench.model.bundled_workloads import METRICS
from fabricbench.model.limits import Limit
from fabricbench.model.workloads import Load
from fabricbench.report.wording import number
from fabricbench.sampling.protocol import Cell, Protocol, Samples, Side
from fabricbench.sampling.timings import CHART_BUILDS, FLOOR_BUILDS
from fabricbench.stats.sequential import Prior

_SHARES_OF_SATURATION = (0.1, 0.5, 0.8, 1, 1.25, 2)
_PACED = Prior(0.03, 15, 0.03)  # iperf3 holds a rate that it can reach to about 1%


@dataclass(frozen=True)
class Point:
    """One offered rate on one build."""

    offered: float
    sent: float
    received: float


def sweep(fabric: Fabric, rates: Sequence[float] = ()) -> list[Point]:
    """With no `rates`, the points lie around what gets through from an unbounded sender."""
    bench, side = fabric.bench, fabric.side
    bench.note_a_claim()
    chosen = dict.fromkeys(bench.sampler.lineup.sides if bench.is_lined_up else [side], rates)
    if bench.proves_traffic_only or not rates:
        flat_out = _collect(bench, side, {each: [None] for each in chosen}, builds=1)
        if bench.proves_traffic_only:
            found = flat_out.readings((side, _load(None)))[0].values
            return [Point(found["udp_sent"], found["udp_sent"], found["udp_received"])]
        chosen = {each: _around_saturation(flat_out, each) for each in chosen}
    samples = _collect(bench, side, chosen, max(CHART_BUILDS[0], bench.timings.least_builds))
    record(bench, samples, [(side, _load(rate)) for rate in chosen[side]])
    return [
        Point(rate, each.values["udp_sent"], each.values["udp_received"])
        for rate in chosen[side]
        for each in samples.readings((side, _load(rate)))
    ]


def delivers(fabric: Fabric, rate: float, share: float) -> bool:
    """At least `share` of an offered `rate` arrives."""
    bench, load = fabric.bench, _load(float(rate))
    limit = share.scaled(rate) if isinstance(share, Limit) else share * rate
    subject, metric = f"{fabric.name}, offered {number(rate)}", METRICS["udp_received"]
    check = PendingCheck("floor", subject, metric, limit, _PACED, ((fabric.side, load),))
    protocol = bench.protocol([load])
    goal = goal_of(bench, protocol, FLOOR_BUILDS)
    return require_passed(bench, decide(bench, protocol, [check], goal))


def _collect(
    bench: Bench, own: Side, rates: Mapping[Side, Sequence[float | None]], builds: int
) -> Samples:
    cells: dict[Side, list[Cell]] = {k: [(k, _load(rate)) for rate in rates[k]] for k in rates}
    steps = (bench.step([*filter(None, each)]) for each in zip_longest(*cells.values()))
    protocol = Protocol(tuple(rates), tuple(steps))
    bench.sampler.collect(protocol, cells[own], builds)
    samples = bench.run.samples[protocol]
    for cell in samples.deaths.keys() & cells[own]:
        raise DeadTraffic(samples.deaths[cell])
    return samples


def _around_saturation(flat_out: Samples, side: Side) -> list[float]:
    return [
        float(f"{share * reading.values['udp_received']:.2g}")
        for reading in flat_out.readings((side, _load(None)))[:1]
        for share in _SHARES_OF_SATURATION
    ]


def _load(rate: float | None) -> Load:
    return Load("offered", "peak", rate=rate)
