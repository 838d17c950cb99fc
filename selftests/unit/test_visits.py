"""How many visits each workload of an existing network gets."""

from fabricbench.claims.surveying import survey
from fabricbench.model.workloads import Load
from topologies.namespace_link import veth

SWINGS = {"tcp_sustained": 0.3, "connect_sustained": 0.3, "udp": 0.03, "latency": 0.01}


def visits(script):
    """Survey a path whose workloads swing as SWINGS says, and return the visits that each got."""
    for name, swing in SWINGS.items():
        script.gives("veth", 1 + swing, 1 - swing, workload=name)
    (fabric,) = script.fabrics(veth)
    loads = [Load(name, "quiet") for name in SWINGS]
    samples = script.run.samples[survey(fabric, loads)]
    return [len(samples.readings((fabric.side, load))) for load in loads]


def test_a_short_flow_is_visited_until_its_mean_is_steady_and_a_sustained_one_is_not(script):
    assert visits(script) == [3, 6, 14, 6]


def test_a_spent_budget_allows_no_further_visits(script):
    script.start(budget_seconds=200)
    script.run.budget.start({"another test": 195})
    script.seconds_a_round = 1
    assert visits(script) == [3, 6, 6, 6]
