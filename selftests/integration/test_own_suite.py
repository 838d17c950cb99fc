"""A user's own suite, with its own kinds, metrics and limits, under every command."""

import pytest

PINGS = ("--metrics=pings", "--directions=forward")


def test_the_example_is_short_and_gates_a_tune_script_on_its_own_link_and_metric(suite, example):
    files = [path for path in example.iterdir() if path.is_file()]
    assert sum(len(file.read_text().splitlines()) for file in files) < 80
    script = example / "blocklist.sh"
    ran = suite.run(example, "--gate", "--tune", script, "--against", "tune=none", *PINGS)
    assert (ran.status, ran.outcomes) == (1, ["failed"]), ran.output
    (check,) = ran.failed_checks
    assert (check["metric"], check["limit"]) == ("pings", 0.7)
    assert any("firewall rules: 5000" in reason for reason in check["reasons"])
    assert "<span>Macvlan</span>" in (ran.folder / "report.html").read_text()
    assert "warning" not in ran.output.lower()


@pytest.mark.apart
def test_an_own_metric_is_in_the_default_gate_and_among_the_choices(suite, example):
    (example / "test_macvlan.py").write_text(
        "import pytest\n@pytest.mark.change\ndef test_it(bench, metric): pass"
    )
    listed = suite.call("run", example, "--against=self", "--collect-only", "-q").stdout
    assert "[idle_multicast]\ntest_macvlan.py::test_it[pings]\n" in listed
    assert "pdr,port_up,pings" in suite.run(example, "--metrics=pongs").output


@pytest.mark.apart
def test_an_own_node_with_a_daemon_and_a_preparer_in_a_module_beside_the_suite(suite, router):
    (router / "appliance.py").write_text(
        """
from dataclasses import dataclass
from fabricbench.api import Driver, FabricError, Preparer
from fabricbench.topology import Node

@dataclass(frozen=True)
class Appliance(Node):
    lifetime: str = "600"

@dataclass
class Firmware:
    version: str

class Download(Preparer):
    def prepare(self, topology):
        return Firmware("7.1")

class Unlicensed(FabricError):
    pass

class ApplianceDriver(Driver):
    def create_nodes(self):
        for node in self.topology.every(Appliance):
            if node.lifetime == "none":
                raise Unlicensed("it has no licence")
            namespace = self.fabric.add_namespace(node.name)
            self.fabric.daemons.append(namespace.spawn(["sleep", node.lifetime]))

    def versions(self):
        return {"firmware": self.fabric.prepared(Firmware).version}
"""
    )
    (router / "conftest.py").write_text(
        "import appliance\n"
        "def pytest_fabricbench_register(registry):\n"
        "    registry.add_driver(\n"
        "        appliance.ApplianceDriver, appliance.Appliance, preparer=appliance.Download\n"
        "    )\n"
    )
    (router / "test_router.py").write_text(
        """
import pytest
from dataclasses import replace
from appliance import Appliance
from fabricbench.api import throughput
from fabricbench.topology import Namespace
from topologies.namespace_link import veth

@pytest.mark.parametrize("lifetime", ["600", "0", "none"])
def test_it(bench, lifetime):
    nodes = (Namespace("left"), Appliance("right", lifetime))
    assert throughput(bench.fabric(replace(veth(), nodes=nodes))).reaches(0)
"""
    )
    ran = suite.run(router, "--profile=smoke")
    assert ran.outcomes == ["passed", "failed", "failed"], ran.output
    assert ran.results["environment"]["subject"]["firmware"] == "7.1"
    assert "sleep died" in ran.said
    assert ran.results["tests"][2]["message"] == "veth: it has no licence"


@pytest.mark.apart
def test_a_registration_that_pytest_finds_too_late_is_refused(suite, router):
    (suite.folder / "conftest.py").write_text('pytest_plugins = ["fabricbench.plugin"]')
    (router / "conftest.py").write_text("def pytest_fabricbench_register(registry): pass")
    (router / "test_router.py").write_text("def test_it(bench): pass")
    ran = suite.pytest()
    assert ran.status == 4
    assert "perf/conftest.py has pytest_fabricbench_register" in ran.said


def test_the_limits_beside_a_suite_decide_and_its_report_repeats_a_test(suite, router):
    (router / "pytest.ini").write_text("[pytest]")
    (router / "limits.toml").write_text("[router]\ntcp_floor = 1e6\ntcp_min = 1")
    ran = suite.run("perf")
    assert "No test of this run read the limits router.tcp_min." in ran.said
    assert [(check["verdict"], check["limit"]) for check in ran.results["checks"]] == [
        ("fail", 1e6)
    ]
    (test,) = ran.results["tests"]
    assert test["test"] == "test_router.py::test_floor"
    again = suite.run(*ran.results["rerun"][2:], test["test"], "--profile=smoke")
    assert (again.status, again.results["tests"][0]["test"]) == (0, test["test"]), again.output

    gated = suite.run("perf", "--limits", suite.file("[router]\ntcp_floor = 1e-6"), "--gate")
    # The floor passes, and the unread key is then an error of its own.
    assert (gated.status, gated.outcomes) == (1, ["passed", "error"])
    assert "router.tcp_min. Mend or delete" in gated.said


@pytest.mark.apart
def test_a_folder_called_tests_is_the_users_own_if_it_holds_tests(suite, router):
    def listed():
        return suite.call("run", "tests", "--collect-only", "-q").stdout

    tests = router.rename(suite.folder / "tests")
    assert listed().startswith("tests/test_router.py::test_floor\n\n")
    (tests / "test_router.py").rename(tests / "router.at")
    assert "tests/test_ovs_chain.py::" in listed()


@pytest.mark.apart
def test_a_gate_over_tests_without_a_fabric_is_never_green(suite, router):
    (router / "test_router.py").write_text("def test_something_else(): pass")
    (router / "fixtures").mkdir()  # its own, which hides the bundled one
    (router / "fixtures/__init__.py").touch()
    (router / "pytest.ini").write_text("[pytest]\npythonpath = .")
    assert suite.run(router).status == 0
    ran = suite.run(router, "--gate")
    assert ran.status == 4
    assert "--gate needs a verdict" in ran.said


@pytest.mark.apart
def test_help_lists_the_suites_options(suite, example):
    bundled = suite.call("run", "--help")
    of_example = suite.call("run", example, "--help")
    assert (bundled.returncode, of_example.returncode) == (0, 0)
    assert "--bridges" in bundled.stdout
    assert "--bridges" not in of_example.stdout
    assert "--against" in of_example.stdout
