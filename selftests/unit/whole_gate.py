"""The whole gate on scripted fabrics, with the noise of real ones, and ways to harm it."""

import math
import random
from collections import Counter

from scripted import HERE, PLAN

from fabricbench.api import OPERATIONS, Bench, is_no_slower
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.errors import ClaimFailed, DeadTraffic, Inconclusive
from fabricbench.model.messages import SliceFlow, WarmFlow
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import DIRECTIONS, Load, metrics_of
from fabricbench.registry.catalog import BUNDLED, WORKLOADS
from fabricbench.schedule.values import Outline
from topologies.namespace_link import linux_bridge, veth

EVERYTHING = [
    name for name, workload in WORKLOADS.items() if workload.in_gate and not workload.is_special
]
DECLARED = {workload.name: workload for workload in BUNDLED}
METRICS = metrics_of(BUNDLED)
UDP = Load("udp", "quiet")
TOPOLOGIES = {"veth": veth(), "linux_bridge": linux_bridge()}

# These are standard deviations of one repeat, as docs/figures.md has them.
_USUAL_DEVIATION = 0.03
_DEVIATION_AT_FULL_SPEED = 0.12
_DEVIATIONS = {
    "latency_p99": 0.27,
    "tcp_sustained": 0.12,
    "connect_sustained": 0.045,
    "operation_time": 0.06,
    "operation_cpu": 0.05,
    "operation_gap": 0.1,
    "operation_memory": 0.02,
    "operation_count": 0.02,
    "flooding_cpu": 0.1,
    "port_churn_gap": 0.2,
}
# Every other metric reads 100 in a healthy fabric.
_HEALTHY = {
    "heartbeat": 0,
    "idle_cpu": 0.2,
    "idle_memory": 16,
    "idle_packets": 0,
    "connect_faults": 0,
    "latency_loaded": 400,
}


class OneSlice(Timings):
    """A script's readings do not depend on the number of its turns, so one will do."""

    def of(self, load, workload, fabrics):
        usual = super().of(load, workload, fabrics)
        if not isinstance(usual, Slicing):
            return usual
        return Slicing(1, usual.seconds, 0, side_by_side=workload.manner == "operation")


def _brief(test, metrics, fabric):
    return Outline(test, tuple(metrics), OneSlice(), True, can_soak=False, fabric=fabric)


# The Linux bridge stands for the loaded switch, and the veth pair for one empty bridge.
GATE = [
    Outline("traffic", tuple(EVERYTHING), OneSlice(), fabric="veth"),
    _brief("loaded", ("tcp", "udp", "latency", "connect", "udp_flows", "idle_cpu"), "linux_bridge"),
    *(
        _brief(area, names, "veth" if area == "kernel" else "linux_bridge")
        for area, names in OPERATIONS.items()
        if area not in ("ovn", "own_rules")
    ),
]
OF_THE_LOADED_SWITCH = [test for test in GATE if test.fabric == "linux_bridge"]


def limit_of(metric, load):
    return limit_of_change(PLAN, DECLARED[load.workload], METRICS[metric], load)


class Scenario:
    """Both sides are healthy, in every test of the gate."""

    tests = GATE
    soak_seconds = 0

    def __init__(self, script, rng):
        self.script = script
        self.rng = rng

    def speed(self, build, load, metric):
        """Return the new side's true share of the old side's speed."""
        return 1

    def deviation(self, load, metric):
        kind = METRICS[metric].kind
        if metric in _DEVIATIONS or kind:
            return _DEVIATIONS.get(metric) or _DEVIATIONS[kind]
        if METRICS[metric].base:  # a healthy fabric has next to none of such a cost
            return 0
        return _DEVIATION_AT_FULL_SPEED if load.form == "unconstrained" else _USUAL_DEVIATION

    def dies(self, build, load, request):
        return False

    def reads(self, build, load):
        values = {}
        for metric in DECLARED[load.workload].metrics:
            value = _HEALTHY.get(metric.name, 100)
            if build.is_new:
                noise = math.exp(self.rng.gauss(0, self.deviation(load, metric.name)))
                speed = noise * self.speed(build, load, metric.name)
                factor = speed if metric.higher_is_better else 1 / speed
                value = (value + metric.base) * factor - metric.base
            values[metric.name] = value
        return values


class Harm(Scenario):
    """The new side is harmed. The gate's other tests could only add to the reds, so they rest."""

    tests = GATE[:1]


class OneCheckOnItsLimit(Harm):
    load = UDP
    metric = "udp"

    def speed(self, build, load, metric):
        is_harmed = (load, metric) == (self.load, self.metric)
        return limit_of(metric, load) if is_harmed else 1


class WideCheckOnItsLimit(OneCheckOnItsLimit):
    load = Load("udp_mtu", "quiet")
    metric = "udp_mtu"


class OperationsCpuOnItsLimit(OneCheckOnItsLimit):
    """No operation's CPU time is noisier than this one's."""

    tests = OF_THE_LOADED_SWITCH
    load = Load("flooding", "operation")
    metric = "flooding_cpu"


class OperationsGapOnItsLimit(OneCheckOnItsLimit):
    tests = OF_THE_LOADED_SWITCH
    load = Load("port_churn", "operation")
    metric = "port_churn_gap"


class OperationsMemoryOnItsLimit(OneCheckOnItsLimit):
    tests = OF_THE_LOADED_SWITCH
    load = Load("flow_bundle", "operation")
    metric = "flow_bundle_memory"


class OperationSlowedByAnEarlierOne(Harm):
    """Deleting flows costs half as much again, but only on a build that has taken a bundle."""

    tests = OF_THE_LOADED_SWITCH

    def speed(self, build, load, metric):
        has_had_a_bundle = any(earlier.workload == "flow_bundle" for earlier in build.ran)
        return 1 / 1.5 if metric == "flow_delete_cpu" and has_had_a_bundle else 1


class OneCheckSlowedInNoise(Harm):
    """One load is 8% slower, with 7% between repeats."""

    def speed(self, build, load, metric):
        return 0.92 if load == UDP else 1

    def deviation(self, load, metric):
        return 0.07 if load == UDP else super().deviation(load, metric)


class MemoryGrowsAfterBulkTcp(Harm):
    """It grows just past its limit, and only on new builds, so that no aged check can help."""

    def speed(self, build, load, metric):
        has_carried_tcp = any(earlier.workload == "tcp" for earlier in build.ran)
        is_watched = (metric, load.stage) == ("idle_memory", "fresh")
        if is_watched and has_carried_tcp:
            return 0.78 * math.exp(self.rng.gauss(0, 0.1))
        return 1


class AgedLoadOnItsLimit(OneCheckOnItsLimit):
    load = Load("connect", "quiet", stage="aged")
    metric = "connect"

    def deviation(self, load, metric):
        return 0.12 if metric == "connect" else super().deviation(load, metric)


class AgedLoadRecovers(Harm):
    """An aged load reads 0.1, and 1.0 if it is asked again on the same build."""

    def speed(self, build, load, metric):
        is_first = (metric, load.stage) == ("connect", "aged") and load not in build.ran
        return 0.1 if is_first else 1


class BothSidesDieInATurn(Harm):
    def dies(self, build, load, request):
        return load.workload == "udp_mtu" and type(request) is SliceFlow


class BothSidesDieWhenAged(Harm):
    def dies(self, build, load, request):
        return (load.workload, load.stage) == ("udp_mtu", "aged")


class FirstOldBuildDropsUdp(Harm):
    """The preflight must not excuse UDP, which is ten times slower on the new side."""

    def speed(self, build, load, metric):
        return 0.1 if metric == "udp" else 1

    def dies(self, build, load, request):
        is_first_old_build = not build.is_new and build.number == 0
        return is_first_old_build and load.workload == "udp" and type(request) is WarmFlow


class SoakCollapsesInTheMiddle(Harm):
    soak_seconds = 8
    started = None

    def speed(self, build, load, metric):
        if not self.script.run.results.soaks:
            return 1
        self.started = self.started or self.script.now
        return 0.01 if 2 < self.script.now - self.started < 5 else 1


ON_THE_LIMIT = (
    OneCheckOnItsLimit,
    WideCheckOnItsLimit,
    OperationsCpuOnItsLimit,
    OperationsGapOnItsLimit,
    OperationsMemoryOnItsLimit,
    AgedLoadOnItsLimit,
)
PAST_THE_LIMIT = (
    OperationSlowedByAnEarlierOne,
    OneCheckSlowedInNoise,
    MemoryGrowsAfterBulkTcp,
    AgedLoadRecovers,
    BothSidesDieInATurn,
    BothSidesDieWhenAged,
    FirstOldBuildDropsUdp,
    SoakCollapsesInTheMiddle,
)


def run_gate(script):
    """Run the scheduled tests as `gate` does, and return green, red or inconclusive."""
    outcome = "green"
    for test in script.run.schedule.tests.values():
        topology = TOPOLOGIES[test.outline.fabric]
        try:
            is_no_slower(Bench(script.run, test.outline.test).fabric(topology))
        except (ClaimFailed, DeadTraffic):
            return "red"
        except Inconclusive:
            outcome = "inconclusive"
    return outcome


def outcomes(script, kind, runs):
    """Count the outcomes of that many whole gates in one kind of scenario."""
    counts = Counter()
    rng = random.Random(27)
    for _ in range(runs):
        scenario = kind(script, rng)
        script.reads = scenario.reads
        script.dies = scenario.dies
        script.start(
            outlines=kind.tests,
            reference=HERE,
            directions=DIRECTIONS,
            soak_seconds=kind.soak_seconds,
            stops_at_failure=True,
        )
        counts[run_gate(script)] += 1
    return counts
