"""The page and the summary keep a user's text as text, and head only a green run with PASS."""

from html.parser import HTMLParser

import pytest

from fabricbench.model.results import Chart, Check, Ending, Measurement, Results
from fabricbench.report import markdown, page
from fabricbench.report.summary import summarize

MARKUP = "<script>x</script> $a$ | [b](c)"


class Page(HTMLParser):
    """A parsed page, with its tags, its text and the addresses that it links to or loads."""

    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.text = ""
        self.links = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def results():
    """Return a failed run that has markup wherever a user's text can go."""
    shared = {
        "test": "t",
        "metric": "tcp",
        "unit": "Gbit/s",
        "form": "peak",
        "direction": "forward",
    }
    measurement = Measurement(
        **shared, fabric=MARKUP, value=2, samples=[1, 4], streams=1, site="subject", topology=""
    )
    judged = {"value": 2, "interval": (1, 3), "limit": 5, "verdict": "fail", "instances": 2}
    return Results(
        exit_status=1,
        environment={"subject": {"datapath": "kernel", "clock": "instructions", "tune": MARKUP}},
        measurements=[measurement],
        checks=[Check(**shared, **judged, kind="floor", subject=MARKUP)],
        tests=[Ending("t", "e", {"n": 1, "s": MARKUP}, "failed", MARKUP)],
        charts=[Chart("e", MARKUP, x="n", series="s")],
    )


def test_the_page_is_self_contained_and_users_text_stays_text(results):
    shown = Page(page.render(results))
    assert "svg" in shown.tags
    assert "script" not in shown.tags
    assert shown.text.count(MARKUP) >= 8
    assert all(link.startswith(("#", "data:")) for link in shown.links)
    assert "sees no cache misses" in shown.text


def test_markdown_keeps_users_text_as_text(results):
    assert r"| \<script\>x\</script\> \$a\$ \| \[b\](c) |" in markdown.render(results)


def test_many_skips_are_one_entry_and_never_hide_a_failure(results):
    results.tests[:0] = [Ending(f"s{n}", "e", {}, "skipped", "no VPP") for n in range(20)]
    before, _ = markdown.render(results).split("Skipped, 20 tests: no VPP")
    assert "FAIL: on" in before


@pytest.mark.parametrize(
    ("status", "outcome", "word"),
    [
        (0, "passed", "PASS"),
        (0, "inconclusive", "INCONCLUSIVE"),
        (1, "passed", "FAIL"),
        (2, "passed", "INTERRUPTED"),
        (None, "passed", "INTERRUPTED"),
    ],
)
def test_only_a_finished_green_run_is_headed_pass(status, outcome, word):
    results = Results(exit_status=status, tests=[Ending("t", "e", {}, outcome)])
    assert summarize(results).verdict.word == word
