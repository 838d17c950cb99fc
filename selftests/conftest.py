"""What the tiers share. Only `integration` and `system` use the fixtures that start anything."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

from fabricbench.claims.bench import Bench
from fabricbench.host import linux
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.programs import require
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.registry.limits_reader import load_limits
from fabricbench.sampling.run import Run
from fabricbench.target.facts import choose_datapath

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

collect_ignore = ["released", "system"]  # pytest still collects a folder that is named

FAULTS = Path(__file__).parent / "faults"
# Any machine that moves packets at all meets these.
LAX_LIMITS = """
[ovs_chain]
tcp_floor = 1e-6
patch_over_single = 0
patch_over_veth = 0
veth_hop_cost = 1e6
[floors]
tcp_floor = 1e-6
tcp_floor_without_offloads = 1e-6
nuttcp_floor = 1e-6
udp_floor = 1e-6
pdr_floor = 1e-6
latency_ceiling = 1e9
[docker_network]
host_over_bridge = 0
[udp_sweep]
low_rate = 0.002
delivered_share = 0.01
ovs_over_veth = 0
[density]
rules_on_testers_keep = 0
"""
EXAMPLE = Path(__file__).parents[1] / "examples/own_link"
ROUTER = """
import pytest
from fabricbench.api import is_no_slower, throughput
from topologies.namespace_link import veth

def test_floor(bench, limits):
    assert throughput(bench.fabric(veth())).reaches(limits.floor("tcp"))

@pytest.mark.change
def test_change(bench):
    assert is_no_slower(bench.fabric(veth()))
"""


@dataclass
class Ran:
    status: int
    output: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def said(self):
        """Its output as one line, however it was wrapped."""
        return " ".join(self.output.replace("\\\n", "").split())

    @property
    def outcomes(self):
        return [test["outcome"] for test in self.results["tests"]]

    @property
    def failed_checks(self):
        return [check for check in self.results["checks"] if check["verdict"] == "fail"]


class Suite:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = count()

    def command(self, *arguments):
        return [sys.executable, "-m", "fabricbench", *map(str, arguments)]

    def call(self, *arguments, before=(), **options):
        return self._finish([*before, *self.command(*arguments)], **options)

    def run(self, *arguments, command="run", **options):
        results = self.folder / f"run {next(self._numbers)}"
        done = self.call(command, *arguments, "--results", results, **options)
        return Ran(done.returncode, done.stdout, results)

    def pytest(self, *arguments, **options):
        """Plain pytest, on the suite that the test has put in the folder."""
        results = self.folder / f"run {next(self._numbers)}"
        command = [sys.executable, "-m", "pytest", *map(str, arguments), f"--results={results}"]
        done = self._finish(command, **options)
        return Ran(done.returncode, done.stdout, results)

    def _finish(self, command, timeout=900, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.folder, timeout=timeout, **streams, **options)

    def one_bridge(self, *arguments, **options):
        return self.run("-k", "ovs_chain", "--bridges", "1", *arguments, **options)

    def file(self, text, suffix=".toml"):
        path = self.folder / f"fichier é {next(self._numbers)}{suffix}"
        path.write_text(text)
        return path

    def stand_in(self, program, body):
        """An environment in which `program` is a script."""
        self.script(body).rename(self.folder / program)
        return {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def without(self, program):
        """What goes before a command, so that it cannot find `program`."""
        hide = 'mount --bind /dev/null "$0" && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", hide, require(program)]

    def script(self, body):
        path = self.file(f"#!/bin/sh\n{body}\n", ".sh")
        path.chmod(0o755)
        return path

    def copy_of_ovs(self, name):
        """It behaves as the installed one, but the gate takes no two copies for the same."""
        real, prefix = find_ovs(None), self.folder / name
        for source in (real.tool, real.server, real.switch, real.schema):
            folder = prefix / ("share/openvswitch" if source == real.schema else "bin")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder)
        with (prefix / "share/openvswitch" / real.schema.name).open("a") as schema:
            schema.write("\n" * (1 + next(self._numbers)))
        return prefix

    @property
    def lax(self):
        return f"--limits={self.file(LAX_LIMITS)}"

    def fault(self, name):
        return f"--tune={FAULTS / name}.sh"


def pytest_configure(config):
    config.addinivalue_line("markers", "apart: judges no speed, so it may run beside other tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """For `-n 2 --dist=loadgroup`: the tests that measure stay in one queue, and the files
    of the others go to whichever worker is free."""
    if config.pluginmanager.has_plugin("xdist"):
        for item in items:
            is_apart = item.get_closest_marker("apart") or item.path.parent.name == "unit"
            group = item.path.stem if is_apart else "measuring"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def a_machine_lock_for_each_worker(pytestconfig, tmp_path_factory):
    if hasattr(pytestconfig, "workerinput") and os.geteuid() == 0:
        own = tmp_path_factory.mktemp("lock") / "full"
        own.touch()
        linux.unshare(linux.NEW_MOUNT)
        linux.keep_mounts_private()
        linux.bind(own, "/dev/full")


@pytest.fixture(scope="session", autouse=True)
def this_checkout_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        patch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest")  # which is slow to load
        # In the runs that tests start, pytest-benchmark would take these for its own, and stop.
        for name in [each for each in os.environ if each.startswith("PYTEST_XDIST_")]:
            patch.delenv(name)
        for name in ("FABRICBENCH_LAUNCHER", "SUDO_USER"):  # which the runs' commands would name
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.fixture
def example(suite):
    return shutil.copytree(EXAMPLE, suite.folder / "ma suite é")


@pytest.fixture
def router(suite):
    """A suite that has only a test file."""
    (folder := suite.folder / "perf").mkdir()
    (folder / "test_router.py").write_text(ROUTER)
    return folder


@pytest.fixture(scope="module")
def module_suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("suite"))


@pytest.fixture(scope="session")
def local_plan():
    target = Target(choose_datapath("auto"))
    return Plan(target, load_limits(DEFAULT_LIMITS, None, target.regime))


@pytest.fixture(scope="session")
def shared_run(local_plan, tmp_path_factory):
    run = Run(local_plan, tmp_path_factory.mktemp("logs"))
    yield run
    run.close()


@pytest.fixture
def workbench(shared_run):
    """A bench outside any run of the suite."""
    shared_run.forget_samples()
    bench = Bench(shared_run, "selftest")
    yield bench
    bench.close()
