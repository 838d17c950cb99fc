"""The page of a real run, in a real browser, and `fabricbench report`."""

import csv
import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from fabricbench.host.programs import require
from fabricbench.host.suite_folder import SUITE
from selftests.released import RELEASED

pytestmark = pytest.mark.apart
FULL_RUN = Path(__file__).with_name("full_run.json.gz")
NETWORKS_RUN = FULL_RUN.with_name("networks_run.json.gz")
WIDTHS = [390, 1920]
SIDES = ("subject", "reference")
# This finds whatever sticks out of the page or of its picture, or would have to be scrolled to.
CLIPPED = """[...document.querySelectorAll("main *:not(svg *), main svg text")].filter(element => {
    const box = element.getBoundingClientRect(), svg = element.parentElement.closest("svg");
    const room = (svg ?? document.documentElement).getBoundingClientRect();
    const scrolls = !svg && element.clientWidth && element.scrollWidth > element.clientWidth + 1;
    return box.width && (box.left < room.left - 2 || box.right > room.right + 2 || scrolls);
}).map(element => element.outerHTML.slice(0, 150))"""
MARKUP = "<img src=x onerror=alert(1)><b>bold"
# This selects one test for each kind of chart, and one that the tune script breaks.
CHOSEN = (
    "(ovs_chain and floor) or (docker and host_to_container and nuttcp and (floor or host_is) "
    "and not ovs and not published) or (exceeds and veth) or (density and testers_5_rules) "
    "or (vm_wiring and floor and neutron_veth and vm_to_vm)"
)


@pytest.fixture(scope="module")
def ran(module_suite):
    """Run a few tests under a tune script that has markup in its name and in its output."""
    suite = module_suite
    script = suite.script(f"case $FABRICBENCH_FABRIC in neutron*) echo '{MARKUP}'; exit 1;; esac")
    script = script.rename(suite.folder / f"{MARKUP}.sh")
    options = ("--bridges=1", "--rates=1M,2M", "--rules=5", "--endpoints=namespace")
    metrics = ("--metrics=nuttcp,pdr", "--directions=forward")
    chosen = f"({CHOSEN}) and not pdr"
    html = f"--html={suite.folder}/own.html"
    return suite.run("-k", chosen, *options, *metrics, suite.lax_limits, f"--tune={script}", html)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=require("chromium"), args=flags)


@pytest.fixture(scope="module")
def full_run(module_suite):
    """Return stored results of the whole suite, which CI has no time to run, and their page."""
    results = json.loads(gzip.decompress(FULL_RUN.read_bytes()))
    more = json.loads(gzip.decompress(NETWORKS_RUN.read_bytes()))
    for field in ("measurements", "checks", "tests", "charts"):
        results[field] += more[field]
    results["fabrics"] |= more["fabrics"]
    results["environment"]["subject"]["tune"] = f"{MARKUP}.sh"
    results["tests"][0].update(outcome="error", message=MARKUP)
    stored = module_suite.file(json.dumps(results), ".json")
    done = module_suite.call("report", stored, "--output=full.html")
    assert done.returncode == 0, done.stdout
    return results, module_suite.folder / "full.html"


def opened(browser, report, width):
    """Open a report, which must load without a request, message or script, and fit the width."""
    page = browser.new_page(offline=True, viewport={"width": width, "height": 700})
    trouble, fetched = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda cause: trouble.append(cause))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(report.as_uri())
    assert trouble == []
    assert fetched == [report.as_uri()]
    assert page.locator("img, b, script").count() == 0
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CLIPPED) == []
    return page


def charts_on(page):
    """Return the titles of the page's charts, without their units and remarks."""
    captions = page.locator("figure:has(svg path) figcaption").all_inner_texts()
    return {re.sub(r" \(.*|: .*", "", caption) for caption in captions}


@pytest.mark.parametrize("width", WIDTHS)
def test_a_full_runs_report_is_small_and_has_every_chart_and_fabric(full_run, browser, width):
    results, report = full_run
    page = opened(browser, report, width)
    assert report.stat().st_size < 5_000_000
    test_files = (SUITE / "tests").glob("test_*.py")
    charted = [path for path in test_files if "mark.chart" in path.read_text()]
    experiments = {path.stem.removeprefix("test_") for path in charted}
    assert {chart["experiment"] for chart in results["charts"]} == experiments
    assert charts_on(page) == {chart["title"] for chart in results["charts"]}
    drawn = page.locator("div:has(+ .path) > strong").all_text_contents()
    assert set(drawn) == {measurement["fabric"] for measurement in results["measurements"]}
    assert page.inner_text("main").count(MARKUP) >= 3  # the target, the error, the environment


def is_left_of_its_tolerance(row):
    """Tell whether a change's dot is drawn to the left of the band that is allowed."""
    dot = row.locator("circle").bounding_box()
    band = row.locator(".band").bounding_box()
    return dot["x"] + dot["width"] / 2 < band["x"]


@pytest.fixture(scope="module")
def red_gate(module_suite):
    """Return a release's red gate and its page, with timelines and a soak added to it."""
    results = json.loads(gzip.decompress((RELEASED / "cc3bea6/red.json.gz").read_bytes()))
    for measurement in results["measurements"]:
        if measurement["metric"] == "heartbeat":
            outages = [[0.5, 0.25]] if measurement["site"] == "subject" else []
            measurement["timelines"] = [{"seconds": 1, "outages": outages}]
    series = [{"name": "udp", "unit": "kpps", "site": side, "values": [9, 4]} for side in SIDES]
    soak = {"test": "t", "fabric": "one-bridge", "planned_seconds": 60, "seconds": [30, 60]}
    results["soaks"] = [soak | {"series": series}]
    module_suite.call("report", module_suite.file(json.dumps(results)), "--output=red.html")
    return results, module_suite.folder / "red.html"


@pytest.mark.parametrize("width", [*WIDTHS, 730, 1030])
def test_a_gates_report_has_the_verdict_then_every_change_then_its_timelines(
    red_gate, browser, width
):
    results, report = red_gate
    page = opened(browser, report, width)
    assert page.inner_text("main").startswith("FAIL: on one-bridge, bulk TCP")
    assert page.locator("h2").all_inner_texts()[:2] == ["New against old", "Over time"]
    groups = page.locator(".changes h3").all_inner_texts()
    assert groups == ["Throughput", "Latency", "Connections", "Resources"]
    labels = page.locator(".change strong").all_inner_texts()
    metrics = {label.split()[0].strip(",") for label in labels}
    assert metrics == {check["metric"] for check in results["checks"]}
    assert is_left_of_its_tolerance(page.locator("div.change.failed").first)
    assert not is_left_of_its_tolerance(page.locator("div.change.unchanged").first)
    lane = page.locator(".flowing").first.bounding_box()
    stall = page.locator(".outage").first.bounding_box()
    assert (stall["x"] - lane["x"]) / lane["width"] == pytest.approx(0.5, abs=0.01)
    assert page.locator("figcaption", has_text="Soak of one-bridge").count() == 1


@pytest.mark.parametrize("width", WIDTHS)
def test_a_scripts_name_and_output_stay_text_in_the_report_of_its_run(ran, browser, width):
    page = opened(browser, ran.folder / "report.html", width)
    assert page.inner_text("h1").startswith("FAIL: ")
    failed = {test["experiment"] for test in ran.results["tests"] if test["outcome"] != "passed"}
    assert failed == {"vm_wiring"}
    expected = [
        chart["title"] for chart in ran.results["charts"] if chart["experiment"] not in failed
    ]
    expected.remove("VPP with namespaces and with VMs")
    assert len(expected) == 6
    assert charts_on(page) == set(expected)
    assert page.locator(".path .node", has_text="br-tun-b").count() == 2
    assert page.inner_text("main").count(MARKUP) >= 4


def test_the_html_option_gives_pytest_htmls_page_with_our_charts(ran, browser):
    page = browser.new_page(offline=True)
    page.goto((ran.folder.parent / "own.html").as_uri())
    assert page.locator("#results-table .col-result").count() == len(ran.outcomes)
    assert page.locator("figure svg").count() > 5
    assert page.locator("img[src=x], b:has-text('bold')").count() == 0


def test_the_command_in_the_report_repeats_one_test(ran, module_suite):
    test = ran.results["tests"][0]["test"]
    command = [*ran.results["rerun"], test]
    assert command[:2] == ["fabricbench", "run"]
    again = module_suite.run(*command[2:], "--profile=smoke")
    assert [ending["test"] for ending in again.results["tests"]] == [test]
    assert shlex.quote(test)[1:-1] in (ran.folder / "report.html").read_text()


def test_stored_results_give_the_page_again_with_a_trend_and_csv(ran, suite):
    stored = ran.results
    stored["started"] = "2020-01-01T00:00:00+0000"
    stored["measurements"][0]["fabric"] = "=1+1"
    earlier = suite.folder / "é arlier.json"
    earlier.write_bytes(json.dumps(stored, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    done = suite.call("report", ran.folder, earlier, "--output=trend.html", "--csv", "all.csv")
    assert done.returncode == 0, done.stdout
    page = (suite.folder / "trend.html").read_text()
    assert page.index("2020-01-01") < page.rindex(ran.results["started"])
    assert "<figcaption>nuttcp, host_to_container, full speed, in Gbit/s" in page
    with (suite.folder / "all.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    values = [measurement["value"] for measurement in stored["measurements"]]
    assert [float(row["value"]) for row in rows] == values * 2

    assert rows[0]["fabric"] == "'=1+1"
    assert MARKUP in rows[0]["tune"]


def test_report_never_overwrites_a_file(ran, suite):
    stored = shutil.copy(ran.folder / "results.json", suite.folder)
    done = suite.call("report", stored, "--csv", stored)
    assert done.returncode == 4
    assert json.loads((suite.folder / "results.json").read_text()) == ran.results
