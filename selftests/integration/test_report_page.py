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
WIDTHS, SIDES = [390, 1920], ("subject", "reference")
# Whatever sticks out of the page or of its picture, or would have to be scrolled to.
CLIPPED = """[...document.querySelectorAll("main *:not(svg *), main svg text")].filter(each => {
    const box = each.getBoundingClientRect(), svg = each.parentElement.closest("svg");
    const room = (svg ?? document.documentElement).getBoundingClientRect();
    const scrolls = !svg && each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    return box.width && (box.left < room.left - 2 || box.right > room.right + 2 || scrolls);
}).map(each => each.outerHTML.slice(0, 150))"""
MARKUP = "<img src=x onerror=alert(1)><b>bold"
# One test of each kind of chart, and one that fails.
CHOSEN = (
    "(ovs_chain and floor) or (docker and host_to_container and nuttcp and (floor or host_is) "
    "and not ovs and not published) or (exceeds and veth) or (density and testers_5_rules) "
    "or (vm_wiring and floor and neutron_veth and vm_to_vm)"
)


@pytest.fixture(scope="module")
def ran(module_suite):
    suite = module_suite
    script = suite.script(f"case $FABRICBENCH_FABRIC in neutron*) echo '{MARKUP}'; exit 1;; esac")
    script = script.rename(suite.folder / f"{MARKUP}.sh")
    options = ("--bridges=1", "--rates=1M,2M", "--rules=5", "--endpoints=namespace")
    metrics = ("--metrics=nuttcp,pdr", "--directions=forward")
    chosen = f"({CHOSEN}) and not pdr"
    html = f"--html={suite.folder}/own.html"
    return suite.run("-k", chosen, *options, *metrics, suite.lax, f"--tune={script}", html)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=require("chromium"), args=flags)


@pytest.fixture(scope="module")
def full_run(module_suite):
    """The report of stored runs of the whole suite, which CI has no time to repeat."""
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
    """It must load with nothing fetched, said or run, and fit the width."""
    page = browser.new_page(offline=True, viewport={"width": width, "height": 700})
    trouble, fetched = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := report.as_uri())
    assert (trouble, fetched) == ([], [address])
    assert page.locator("img, b, script").count() == 0
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CLIPPED) == []
    return page


def charts_on(page):
    captions = page.locator("figure:has(svg path) figcaption").all_inner_texts()
    return {re.sub(r" \(.*|: .*", "", each) for each in captions}


@pytest.mark.parametrize("width", WIDTHS)
def test_a_full_runs_report_is_small_and_has_every_chart_and_fabric(full_run, browser, width):
    results, report = full_run
    page = opened(browser, report, width)
    assert report.stat().st_size < 5_000_000
    charted = (k for k in (SUITE / "tests").glob("test_*.py") if "mark.chart" in k.read_text())
    experiments = {path.stem.removeprefix("test_") for path in charted}
    assert {chart["experiment"] for chart in results["charts"]} == experiments
    assert charts_on(page) == {chart["title"] for chart in results["charts"]}
    drawn = page.locator("div:has(+ .path) > strong").all_text_contents()
    assert set(drawn) == {each["fabric"] for each in results["measurements"]}
    assert page.inner_text("main").count(MARKUP) >= 3  # the target, the error, the environment


@pytest.fixture(scope="module")
def red_gate(module_suite):
    """A real one with its flame graphs, and the timelines that it is too old to have."""
    results = json.loads(gzip.decompress((RELEASED / "cc3bea6/red.json.gz").read_bytes()))
    for each in (k for k in results["measurements"] if k["metric"] == "heartbeat"):
        each["timelines"] = [{"seconds": 1, "outages": [[0.5, 0.25]] * (each["site"] == "subject")}]
    series = [{"name": "udp", "unit": "kpps", "site": k, "values": [9, 4]} for k in SIDES]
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
    named = {
        each.split()[0].strip(",") for each in page.locator(".change strong").all_inner_texts()
    }
    assert named == {each["metric"] for each in results["checks"]}
    for state, is_outside in (("failed", True), ("unchanged", False)):
        row = page.locator(f"div.change.{state}").first
        dot, band = (row.locator(each).bounding_box() for each in ("circle", ".band"))
        assert (dot["x"] + dot["width"] / 2 < band["x"]) == is_outside
    lane, stall = (page.locator(each).first.bounding_box() for each in (".flowing", ".outage"))
    assert (stall["x"] - lane["x"]) / lane["width"] == pytest.approx(0.5, abs=0.01)
    assert page.locator("figcaption", has_text="Soak of one-bridge").count() == 1


@pytest.mark.parametrize("width", WIDTHS)
def test_a_scripts_name_and_output_stay_text_in_the_report_of_its_run(ran, browser, width):
    page = opened(browser, ran.folder / "report.html", width)
    assert page.inner_text("h1").startswith("FAIL: ")
    failed = {each["experiment"] for each in ran.results["tests"] if each["outcome"] != "passed"}
    assert failed == {"vm_wiring"}
    expected = [c["title"] for c in ran.results["charts"] if c["experiment"] not in failed]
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
    assert [each["test"] for each in again.results["tests"]] == [test]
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
    assert [float(row["value"]) for row in rows] == [m["value"] for m in stored["measurements"]] * 2
    assert (rows[0]["fabric"], MARKUP in rows[0]["tune"]) == ("'=1+1", True)


def test_report_never_overwrites_a_file(ran, suite):
    stored = shutil.copy(ran.folder / "results.json", suite.folder)
    done = suite.call("report", stored, "--csv", stored)
    assert (done.returncode, json.loads((suite.folder / "results.json").read_text())) == (
        4,
        ran.results,
    )
