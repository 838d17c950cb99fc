"""Claims about full-size UDP at offered rates. Rates are in Gbit/s."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.figures import uphold
from fabricbench.model.bundled_workloads import METRICS
from fabricbench.model.limits import Limit
from fabricbench.model.workloads import Load
from fabricbench.report.wording import number
from fabricbench.sampling.rounds import Side
from fabricbench.sampling.sampler import Sampler
from fabricbench.stats.judge import PEAK_LOOKS, estimate_peak

_SHARES_OF_SATURATION = (0.1, 0.5, 0.8, 1, 1.25, 2)
_BUILDS = 3
_PACED_SPREAD = 0.03  # iperf3 holds a rate that it can reach to about 1%


@dataclass(frozen=True)
class Point:
    """One offered rate on one build."""

    offered: float
    sent: float
    received: float


def sweep(fabric: Fabric, rates: Sequence[float] = ()) -> list[Point]:
    """With no `rates`, the points lie around what gets through from an unbounded sender."""
    bench, side, sampler = fabric.bench, fabric.side, fabric.bench.sampler
    if bench.proves_traffic_only or not rates:
        sampler.sample_until(1, [[(side, _load(None))]], bench.on_round, is_wide=True)
    if bench.proves_traffic_only:
        flat_out = sampler.readings(side, _load(None))[0].values
        return [Point(flat_out["udp_sent"], flat_out["udp_sent"], flat_out["udp_received"])]
    cells = {
        each: [(each, _load(rate)) for rate in rates or _around_saturation(sampler, each)]
        for each in (sampler.sides if sampler.lineup else [side])
    }
    found = bench.collect(cells[side], _BUILDS, filter(None, cells.values()))
    return [
        Point(load.rate or 0, each.values["udp_sent"], each.values["udp_received"])
        for (_, load), readings in zip(cells[side], found, strict=True)
        for each in readings
    ]


def delivers(fabric: Fabric, rate: float, share: float) -> bool:
    """At least `share` of an offered `rate` arrives."""
    check = PendingCheck(
        kind="floor",
        subject=f"{fabric.name}, offered {number(rate)}",
        metric=METRICS["udp_received"],
        load=_load(float(rate)),
        side=fabric.side,
        limit=share.scaled(rate) if isinstance(share, Limit) else share * rate,
        estimator=partial(estimate_peak, spread=_PACED_SPREAD),
    )
    return uphold(fabric.bench, fabric.bench.decide([check], looks=PEAK_LOOKS))


def _around_saturation(sampler: Sampler, side: Side) -> list[float]:
    return [
        float(f"{share * flat_out.values['udp_received']:.2g}")
        for flat_out in sampler.readings(side, _load(None))[:1]
        for share in _SHARES_OF_SATURATION
    ]


def _load(rate: float | None) -> Load:
    return Load("offered", "peak", rate=rate)
