"""An undecided check leaves a ranking open only if it could change the order."""

import pytest
from test_ranking import compare, places, start_with

from fabricbench.errors import Inconclusive
from fabricbench.model.results import Ending
from fabricbench.report import terminal
from fabricbench.report.stored_text import worded

NAMES = ("a", "b", "c", "d", "loser")


def start_with_five(script, losers_udp):
    """Begin a comparison in which four tie, and the last has a very noisy `connect`."""
    start_with(script, *NAMES, families=(4,))
    for number in range(1, 5):
        script.gives("veth", 1 + number / 500, workload="udp", target=f"candidate-{number}")
    script.gives("veth", losers_udp, workload="udp", target="candidate-5")
    script.gives("veth", 0.7, 1.4, workload="connect", target="candidate-5")


def test_a_plain_loser_is_ranked_last_without_waiting_for_its_other_checks(script):
    start_with_five(script, losers_udp=0.3)
    ranking = compare(script, "udp", "connect")
    assert sorted(places(ranking)) == [(1, "a"), (1, "b"), (1, "c"), (1, "d"), (5, "loser")]
    assert {row.instances for row in ranking.rows} == {8}
    assert ranking.findings[-1].endswith("1 of 2 are undecided.")


def test_ties_are_shown_with_their_figures(script):
    start_with_five(script, losers_udp=1)
    compare(script, "udp")
    results = worded(script.run.results)
    results.tests = [Ending("test", "links", {}, "passed")]
    results.exit_status = 0
    assert ["1", "d", "same", "(+0.6%)"] in map(str.split, terminal.render(results))


@pytest.mark.parametrize("losers_udp", [1, 0.95], ids=["no loss", "a loss that may be made up"])
def test_a_check_that_could_change_the_order_leaves_it_open(script, losers_udp):
    start_with_five(script, losers_udp)
    with pytest.raises(Inconclusive, match="connect"):
        compare(script, "udp", "connect")


def test_further_repeats_send_only_what_is_still_open(script):
    start_with(script, "a", "b", families=(4,))
    script.gives("veth", 0.94, 1.06, workload="connect", target="candidate-2")
    ranking = compare(script, "udp", "connect")
    repeats = {row.metric: row.instances for row in ranking.rows}
    assert repeats["udp"] == 8 < repeats["connect"]


@pytest.mark.parametrize(("speed", "repeats"), [(0.85, 1), (0.5, 2)])
def test_sustained_traffic_is_repeated_only_if_it_looks_different(script, speed, repeats):
    start_with(script, "a", "b", families=(4,))
    script.gives("veth", speed, workload="tcp_sustained", target="candidate-2")
    (row,) = compare(script, "tcp_sustained").rows
    assert row.instances == repeats
