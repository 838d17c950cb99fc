"""`compare`, --budget and --precision, with real packets."""

import re

import pytest

from fabricbench.api import load_results
from fabricbench.environments.timings import MOST_REPEATS
from selftests.common_options import ONE_WAY, VETH_ONLY

ONE_LOAD = ("--metrics=udp_mtu", *ONE_WAY)


def capped(suite, megabits):
    """Return a tune script that caps both ends at that many Mbit/s."""
    shaper = f"tc qdisc add dev eth0 root tbf rate {megabits}mbit burst 3000 limit 3000"
    return suite.script(f'[ "$FABRICBENCH_ROLE" != endpoint ] || {shaper}')


def test_compare_orders_known_caps_ties_equal_ones_and_outlives_a_broken_candidate(suite):
    slow, fast = capped(suite, 20), capped(suite, 80)
    broken = suite.script("echo 'no such knob' >&2; exit 3")
    folder = suite.folder / "ranked"
    options = (*VETH_ONLY, *ONE_LOAD, "--tolerance=50%", f"--results={folder}")
    done = suite.call("compare", "--tunes", slow, broken, fast, slow, *options)
    assert done.returncode == 1, done.stdout
    assert "no such knob" in done.stdout, done.stdout
    (ranking,) = load_results(folder).rankings
    places = {standing.candidate: standing.place for standing in ranking.standings}
    assert places == {str(fast): 1, str(slow): 2, f"{slow} (2)": 2, str(broken): None}
    assert 2 < ranking.rows[0].gaps[str(fast)].ratio < 8
    assert "tie: no difference is real" in (folder / "summary.md").read_text()
    assert "The candidates on veth" in (folder / "report.html").read_text()


def test_a_budget_ends_a_run_that_a_precision_would_keep_going(suite):
    options = (*VETH_ONLY, *ONE_LOAD, "--against=self", "--tolerance=99%", "--precision=0.01%")
    refused = suite.run(*options, "--budget=1s")
    assert refused.status == 4
    assert not refused.folder.exists()

    (least_seconds,) = re.findall(r"too short .* give at least (\d+)s", refused.output)
    ran = suite.run(*options, f"--budget={least_seconds}s")
    assert all(check["instances"] < MOST_REPEATS for check in ran.results["checks"])
    if "inconclusive: " in ran.said.lower():  # a slow machine does not get as far as a verdict
        assert ran.status == 1, ran.output
    else:
        assert ran.status == 0, ran.output
        assert "still wider than --precision" in ran.said


@pytest.mark.apart
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "--tunes", "none"], "2 to 16 candidates, and not 1"),
        (["compare", "--tunes", *["none"] * 17], "2 to 16 candidates, and not 17"),
        (["compare", "--tunes", "none", "absent.sh"], "absent.sh does not exist"),
        (["compare", "--tunes", "none", "none", "--soak=1m"], "leave out --soak"),
        (["compare", "--tunes", "none", "none", "--tune=none"], "leave out --tune"),
        (["compare", "--tunes", "none", "--kernels", "a"], "after just one of --tunes"),
        (["run", "--budget=5"], "it needs a unit"),
        (["run", "--precision=2"], "write 2%"),
        (["run", "--precision=2%", "--profile=smoke"], "leave one out"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(suite, arguments, message):
    done = suite.call(*arguments)
    assert done.returncode == 4, done.stdout
    assert message in done.stdout, done.stdout
    assert not (suite.folder / "results").exists()
