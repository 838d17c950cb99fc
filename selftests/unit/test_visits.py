"""How many visits each workload of an existing network gets."""

from collections import Counter
from types import SimpleNamespace

from fabricbench.claims.surveying import sample_until_steady
from fabricbench.model.workloads import Load
from fabricbench.registry.bundled import bundled_registry
from fabricbench.sampling.budget import Budget

SWINGS = {"latency": 0.01, "udp": 0.03, "connect": 0.3, "connect_sustained": 0.3}


class SwingingSampler:
    last_round_seconds = 1

    def __init__(self):
        self.visits = Counter()

    def sample_until(self, rounds, wanted, on_round, is_wide):
        self.visits |= {load: rounds for ((_, load),) in wanted}

    def readings(self, side, load):
        values = (1 + SWINGS[load.workload] * (-1) ** n for n in range(self.visits[load]))
        return [SimpleNamespace(values={load.workload: each}) for each in values]


def visits(budget):
    run = SimpleNamespace(registry=bundled_registry(), budget=budget)
    bench = SimpleNamespace(run=run, sampler=SwingingSampler(), on_round=None)
    loads = [Load(name, "quiet") for name in SWINGS]
    return list(sample_until_steady(SimpleNamespace(bench=bench, side="path"), loads).values())


def test_a_short_flow_is_visited_until_its_mean_is_steady_and_a_sustained_one_is_not():
    assert visits(Budget()) == [6, 13, 24, 6]


def test_a_spent_budget_allows_no_further_visits():
    budget = Budget(5)
    budget.start({})
    assert visits(budget) == [6, 6, 6, 6]
