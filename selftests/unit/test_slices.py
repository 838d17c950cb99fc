"""Slices of flows whose traffic arrives in bursts, on a simulated clock."""

import math
import random
import statistics
from types import SimpleNamespace

import pytest
from scripted import HERE

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.tools import signalled
from fabricbench.agent.workloads.tcp import TcpProbe
from fabricbench.environments import environment_of
from fabricbench.model.workloads import Load
from fabricbench.registry.catalog import WORKLOADS


class BurstyFlow(TcpProbe):
    """A window arrives each `period`, counted from when the sender was last continued."""

    def __init__(self, period):
        fabric = SimpleNamespace(switches=[], target=HERE)
        route = SimpleNamespace(fabric=fabric, environment=environment_of(HERE))
        super().__init__(route, Load("tcp", "quiet"), WORKLOADS["tcp"])
        self.period = period
        self.now = 0
        self.resumed = 0
        self._warming = {"done": self.warm_after, "seconds": period}  # faster, on all cores

    def sleep(self, seconds):
        self.now += seconds

    def monotonic(self):
        return self.now

    def resume(self):
        self.resumed = self.now

    def progress(self):
        return {"done": self.burst * math.floor((self.now - self.resumed) / self.period)}


def sliced(monkeypatch, period):
    """Return such a flow after sixteen turns of 8 ms."""
    flow = BurstyFlow(period)
    monkeypatch.setattr(signalled, "time", flow)
    for _ in range(16):
        flow.take_turn(0.008, settle_seconds=0.002)
    return flow


@pytest.mark.parametrize("milliseconds", [0.5, 1.9, 3.4, 5.1, 7, 9.9, 14, 30])
def test_a_slow_flow_reads_its_true_rate(monkeypatch, milliseconds):
    monkeypatch.setattr(signalled, "random", random.Random(1))
    flows = (sliced(monkeypatch, milliseconds / 1e3) for _ in range(100))
    rate = statistics.geometric_mean(flow.summarize(flow.totals()).values["tcp"] for flow in flows)
    assert rate == pytest.approx(8 * TcpProbe.burst / milliseconds / 1e6, rel=0.02)


def test_a_very_slow_flow_takes_few_turns(monkeypatch):
    assert 1 <= sliced(monkeypatch, 0.1).pauses <= 3


@pytest.mark.parametrize(
    ("delivered", "counted"),
    [
        ([3, 3, 270, 4, 3], [3, 3, 4, 3]),
        ([3, 0, 0, 4, 3], [3, 0, 0, 4, 3]),
        ([0, 0, 0, 4, 0], [0, 0, 0, 4, 0]),
    ],
)
def test_a_burst_of_datagrams_out_of_order_is_left_out_and_a_stall_never_is(delivered, counted):
    fabric = SimpleNamespace(target=HERE)
    route = SimpleNamespace(fabric=fabric, environment=environment_of(HERE), timeout=1)
    flow = GeneratedFlow(route, Load("udp", "quiet"), WORKLOADS["udp"])
    flow._scheduling = scheduling.IN_ORDER
    flow.slices = [{"done": done, "seconds": 0.005} for done in delivered]
    assert [counts["done"] for counts in flow.counted_slices()] == counted
