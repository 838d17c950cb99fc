"""The default gate on a scripted fabric, with the noise of a real one, and ways to harm it."""

import math
import random
from collections import Counter

from scripted import HERE, PLAN

from fabricbench.api import Bench, is_no_slower
from fabricbench.errors import ClaimFailed, DeadTraffic, Inconclusive
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.messages import SliceFlow, WarmFlow
from fabricbench.model.workloads import DIRECTIONS, Load
from fabricbench.sampling.timings import Slicing, Timings
from topologies.namespace_link import veth

EVERYTHING = [name for name, each in WORKLOADS.items() if each.in_gate and not each.is_special]
# Of a pair of builds, as docs/figures.md has them. The others vary by 3%.
_DEVIATIONS = {"latency_p99": 0.27, "tcp_sustained": 0.12, "connect_sustained": 0.045}
_HEALTHY = {"heartbeat": 0, "idle_cpu": 0.2, "idle_memory": 16, "idle_packets": 0}
_HEALTHY |= {"connect_faults": 0, "latency_loaded": 400}
UDP = Load("udp", "quiet")


class Scenario:
    """A healthy pair of targets. `speed` is the subject's share of the reference's."""

    soak_seconds = 0

    def __init__(self, script, rng):
        self.script, self.rng = script, rng

    def speed(self, build, load, metric):
        return 1

    def deviation(self, load, metric):
        return _DEVIATIONS.get(metric, 0.12 if load.form == "unconstrained" else 0.03)

    def dies(self, build, load, request):
        return False

    def reads(self, build, load):
        values = {}
        for each in WORKLOADS[load.workload].metrics:
            values[each.name] = usual = _HEALTHY.get(each.name, 100)
            if build.is_subject:
                speed = self.speed(build, load, each.name)
                speed *= math.exp(self.noise(load, each.name)) if not each.base else 1
                power = 1 if each.higher_is_better else -1
                values[each.name] = (usual + each.base) * speed**power - each.base
        return values

    def noise(self, load, metric):
        return self.rng.gauss(0, self.deviation(load, metric))


class MemoryGrowsAfterBulkTcp(Scenario):
    """By just over its tolerance, and only on new builds, so that no aged check can help."""

    def speed(self, build, load, metric):
        is_grown = metric == "idle_memory" and any(k.workload == "tcp" for k in build.ran)
        return 0.78 * math.exp(self.rng.gauss(0, 0.1)) if is_grown and load.stage == "fresh" else 1


class AgedLoadOnItsLimit(Scenario):
    def speed(self, build, load, metric):
        is_hit = (metric, load.stage, load.direction) == ("connect", "aged", "forward")
        return PLAN.limit_of_change(metric, load) if is_hit else 1

    def deviation(self, load, metric):
        return 0.12 if metric == "connect" else super().deviation(load, metric)


class AgedLoadRecovers(Scenario):
    """It reads 0.1, and 1.0 if it is asked again on the same build."""

    def speed(self, build, load, metric):
        is_first = (metric, load.stage) == ("connect", "aged") and load not in build.ran
        return 0.1 if is_first else 1


class BothSidesDieInATurn(Scenario):
    def dies(self, build, load, request):
        return load.workload == "udp_mtu" and type(request) is SliceFlow


class BothSidesDieWhenAged(Scenario):
    def dies(self, build, load, request):
        return (load.workload, load.stage) == ("udp_mtu", "aged")


class FirstReferenceDropsUdp(Scenario):
    def speed(self, build, load, metric):
        return 0.1 if metric == "udp" else 1

    def dies(self, build, load, request):
        is_first = (build.target, build.number) == ("reference", 0)
        return is_first and load.workload == "udp" and type(request) is WarmFlow


class SoakCollapsesInTheMiddle(Scenario):
    soak_seconds = 8
    started = None

    def speed(self, build, load, metric):
        if not self.script.run.results.soaks:
            return 1
        self.started = self.started or self.script.now
        return 0.01 if 2 < self.script.now - self.started < 5 else 1


class OneCheckSlowedInNoise(Scenario):
    """8% slower, with 7% between builds, and all other checks healthy."""

    def speed(self, build, load, metric):
        return 0.92 if load == UDP else 1

    def deviation(self, load, metric):
        return 0.07 if load == UDP else super().deviation(load, metric)


class OneCheckOnItsLimit(Scenario):
    def speed(self, build, load, metric):
        return 0.95 if load == UDP else 1


HARMFUL = (
    MemoryGrowsAfterBulkTcp,
    AgedLoadOnItsLimit,
    AgedLoadRecovers,
    BothSidesDieInATurn,
    BothSidesDieWhenAged,
    FirstReferenceDropsUdp,
    SoakCollapsesInTheMiddle,
    OneCheckSlowedInNoise,
    OneCheckOnItsLimit,
)


class OneSlice(Timings):
    """A script's readings do not depend on the number of its turns."""

    def of(self, *arguments):
        usual = super().of(*arguments)
        return Slicing(1, usual.seconds, 0) if isinstance(usual, Slicing) else usual


def outcomes(script, kind, runs, workloads=EVERYTHING, **plan):
    """Of so many gates: green, red or inconclusive."""
    found, rng = Counter(), random.Random(27)
    for _ in range(runs):
        scenario = kind(script, rng)
        script.reads, script.dies = scenario.reads, scenario.dies
        plan = {"directions": DIRECTIONS, "soak_seconds": kind.soak_seconds} | plan
        script.start(reference=HERE, **plan)
        bench = Bench(script.run, "test", workloads=workloads, timings=OneSlice())
        try:
            found["green"] += is_no_slower(bench.fabric(veth()))
        except (ClaimFailed, DeadTraffic):
            found["red"] += 1
        except Inconclusive:
            found["inconclusive"] += 1
    return found
