"""Every figure says what it is, in each form of the report. The samples are scripted."""

import html
from dataclasses import replace

import pytest
from scripted import HERE

from fabricbench.api import Bench, is_no_slower, throughput
from fabricbench.errors import ClaimFailed
from fabricbench.model.results import Ending
from fabricbench.report import markdown, page, tables, terminal, wording
from fabricbench.report.stored_text import worded
from selftests.messages import raises_with_message
from topologies.namespace_link import veth
from topologies.ovs_chain import chain

MARKUP = "<script>x</script>"


def shown(script):
    """End the run as a pass, and return its text on the terminal, the page and the summary."""
    results = worded(script.run.results)
    results.tests.append(Ending("test", "experiment", {}, "passed"))
    results.exit_status = 0
    return [
        "\n".join([*terminal.render_details(results), *terminal.render(results)]),
        html.unescape(page.render(results)),
        markdown.render(results).replace("\\", ""),
    ]


@pytest.mark.parametrize(
    ("values", "floor", "basis"),
    [((1,), 0.1, "speed, 2 repeats, usual noise assumed"), ((1,), 0.87, "speed, 12 repeats")],
)
def test_a_floor_says_whether_its_spread_was_assumed(script, values, floor, basis):
    script.gives("veth", *values)
    assert throughput(*script.fabrics(veth)).reaches(floor)
    on_the_terminal, on_the_page, _ = shown(script)
    for text in (on_the_terminal, on_the_page):
        assert basis in text
        assert ("assumed" in text) == basis.endswith("assumed")


def test_a_ratio_on_one_core_explains_its_rates_and_its_names(script):
    long, single = script.fabrics(lambda: chain(9, "veth"), lambda: chain(1))
    assert (throughput(long) / throughput(single)).on_one_core() >= 0.5
    for text in shown(script):
        assert tables.SINGLE_CORE in text
        assert "patch-N and veth-N are N bridges in a row" in text


def test_a_failure_gives_its_form_before_its_rates(script):
    script.gives("veth-2", 0.5)
    long, single = script.fabrics(lambda: chain(2, "veth"), lambda: chain(1))
    with raises_with_message(ClaimFailed, r"full speed, 2 repeats, .*; 0\.500 against 1"):
        assert throughput(long) / throughput(single) >= 0.9


def test_a_check_of_one_repeat_says_that_its_noise_was_assumed(script):
    script.start(reference=HERE)
    is_no_slower(Bench(script.run, "test", workloads=["udp", "tcp_sustained"]).fabric(veth()))
    assert {
        (check.metric, check.stage, wording.basis(check)) for check in script.run.results.checks
    } == {
        ("udp", "fresh", "single core, 8 repeats"),
        ("udp", "fresh", "single core, 4 repeats"),  # over IPv6
        ("udp", "aged", "single core, 1 repeat, usual noise assumed"),
        ("tcp_sustained", "fresh", "full speed, 1 repeat, usual noise assumed"),
    }


def test_a_legend_stays_text_and_changes_no_digest(script):
    explained = replace(veth(), legend=MARKUP)
    assert explained.digest == veth().digest
    assert throughput(*script.fabrics(lambda: explained)).reaches(0.1)
    assert all(MARKUP in text for text in shown(script))
    assert MARKUP not in page.render(script.run.results)
