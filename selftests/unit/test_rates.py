"""--rates, and the search for the highest rate that loses little."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.agent.probes.tools.rate_search import Offer, highest_rate
from fabricbench.errors import BadInput
from fabricbench.plugin.option_values import read_rates


@pytest.mark.parametrize(
    ("text", "rates"),
    [
        ("100M,1G", [0.1, 1]),
        ("0.5G-6G:0.5G", [n / 2 for n in range(1, 13)]),
        (" 1 Gbit/s; 100mbps, 1g ", [0.1, 1]),
        ("0.1G \u2013 0.3G : 100M", [0.1, 0.2, 0.3]),
        ("1G..2.2G:500M", [1, 1.5, 2]),
        ("1M-200M:1M", [n / 1000 for n in range(1, 201)]),
    ],
)
def test_rates_are_read_as_people_type_them(text, rates):
    assert read_rates("--rates", text, 200) == rates


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("100", "needs a unit after 100"),
        ("0,5G", "needs a unit after 0"),
        ("1GB", "B means bytes"),
        ("1T", "'T' is no unit here"),
        ("1G-2G", "FIRST-LAST:STEP"),
        ("2G-1G:1G", "backwards"),
        ("1G-2G:0G", "between 100K and 1000G"),
        ("1M-201M:1M", "more than 200 points"),
        ("100K-1000G:100K", "more than 200 points"),
    ],
)
def test_malformed_rates_are_refused_by_name(text, cause):
    with pytest.raises(BadInput, match=f"--rates.*{cause}"):
        read_rates("--rates", text, 200)


def link(cap, sender, collapses=False):
    """Return a link with a cap, behind a sender that manages no more than the rate `sender`."""

    def offer(rate):
        sent = min(rate or sender, sender)
        through = min(sent, cap)
        if collapses and sent > cap:
            through = cap / 20
        return Offer(rate, sent, 1 - through / sent)

    return offer


@given(st.floats(0.01, 10), st.floats(0.5, 20), st.booleans())
def test_the_search_finds_a_cap_or_says_that_the_sender_set_the_rate(cap, sender, collapses):
    best = highest_rate(link(cap, sender, collapses))
    assert best.sent == pytest.approx(min(cap, sender), rel=0.021)
    assert best.is_sender_bound == (best.sent == sender)


def test_a_link_that_always_loses_has_no_rate():
    assert highest_rate(lambda rate: Offer(rate, rate or 1, 0.01)) is None
