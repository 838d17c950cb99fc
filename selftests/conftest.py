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
from fabricbench.environments import environment_of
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
ROUTER_TESTS = """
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
class FinishedRun:
    """A run that has ended, with its exit status, all that it printed, and its results folder."""

    status: int
    output: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def said(self):
        """The output as one line, so that a sentence is found wherever it was wrapped."""
        return " ".join(self.output.replace("\\\n", "").split())

    @property
    def outcomes(self):
        return [test["outcome"] for test in self.results["tests"]]

    @property
    def failed_checks(self):
        return [check for check in self.results["checks"] if check["verdict"] == "fail"]


class Suite:
    """A test runs fabricbench through this, as a user would, in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self._numbers = count()

    def command(self, *arguments):
        """Return the argument list that starts fabricbench with these arguments."""
        return [sys.executable, "-m", "fabricbench", *map(str, arguments)]

    def call(self, *arguments, before=(), **options):
        """Run any fabricbench command, behind the wrapper in `before`, and return its process."""
        return self._run_to_its_end([*before, *self.command(*arguments)], **options)

    def run(self, *arguments, command="run", **options):
        """Run a command that measures, with a new folder for its results."""
        results = self.folder / f"run {next(self._numbers)}"
        done = self.call(command, *arguments, "--results", results, **options)
        return FinishedRun(done.returncode, done.stdout, results)

    def pytest(self, *arguments, **options):
        """Run plain pytest on the suite that the test has put in the folder."""
        results = self.folder / f"run {next(self._numbers)}"
        command = [sys.executable, "-m", "pytest", *map(str, arguments), f"--results={results}"]
        done = self._run_to_its_end(command, **options)
        return FinishedRun(done.returncode, done.stdout, results)

    def one_bridge(self, *arguments, **options):
        """Run the bundled tests of a single OVS bridge."""
        return self.run("-k", "ovs_chain", "--bridges", "1", *arguments, **options)

    def file(self, text, suffix=".toml"):
        """Write a new file, whose name has a space and an accent as a user's may."""
        path = self.folder / f"fichier é {next(self._numbers)}{suffix}"
        path.write_text(text)
        return path

    def script(self, body):
        """Write a new shell script that can be executed."""
        path = self.file(f"#!/bin/sh\n{body}\n", ".sh")
        path.chmod(0o755)
        return path

    def stand_in(self, program, body):
        """Return an environment in which `program` is a shell script with that body."""
        self.script(body).rename(self.folder / program)
        return {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def without(self, program):
        """Return a wrapper for `before`, under which the command cannot find `program`."""
        hide = 'mount --bind /dev/null "$0" && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", hide, require(program)]

    def copy_of_ovs(self, name):
        """Copy the installed OVS to a new prefix, and return the prefix.

        The gate refuses two sides with the same contents, so each copy's schema ends in a
        different number of blank lines.
        """
        installed = find_ovs(None)
        prefix = self.folder / name
        (prefix / "bin").mkdir(parents=True, exist_ok=True)
        for program in (installed.tool, installed.server, installed.switch):
            shutil.copy(program, prefix / "bin")
        schema = prefix / "share/openvswitch" / installed.schema.name
        schema.parent.mkdir(parents=True, exist_ok=True)
        blank_lines = "\n" * (1 + next(self._numbers))
        schema.write_text(installed.schema.read_text() + blank_lines)
        return prefix

    @property
    def lax_limits(self):
        """The option that gives a run limits which any machine meets."""
        return f"--limits={self.file(LAX_LIMITS)}"

    def fault(self, name):
        """Return the option that tunes the new side with that script of selftests/faults."""
        return f"--tune={FAULTS / name}.sh"

    def _run_to_its_end(self, command, timeout=900, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.folder, timeout=timeout, **streams, **options)


def pytest_configure(config):
    config.addinivalue_line("markers", "apart: judges no speed, so it may run beside other tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Group the tests for `-n 2 --dist=loadgroup`.

    The tests that judge a speed stay in one queue, so that no two of them measure at once. Each
    file of the others goes to whichever worker is free.
    """
    if not config.pluginmanager.has_plugin("xdist"):
        return
    for item in items:
        is_apart = item.get_closest_marker("apart") or item.path.parent.name == "unit"
        group = item.path.stem if is_apart else "measuring"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def a_machine_lock_for_each_worker(pytestconfig, tmp_path_factory):
    """A run locks /dev/full. Each worker gets its own, or its runs would wait for the other's."""
    if hasattr(pytestconfig, "workerinput") and os.geteuid() == 0:
        lock_file = tmp_path_factory.mktemp("lock") / "full"
        lock_file.touch()
        linux.unshare(linux.NEW_MOUNT)
        linux.keep_mounts_private()
        linux.bind(lock_file, "/dev/full")


@pytest.fixture(scope="session", autouse=True)
def this_checkout_on_the_path():
    """Let the runs that tests start import this checkout, and inherit nothing of this session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        patch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest")  # which is slow to load
        # In the runs that tests start, pytest-benchmark would take these for its own, and stop.
        for name in [name for name in os.environ if name.startswith("PYTEST_XDIST_")]:
            patch.delenv(name)
        for name in ("FABRICBENCH_LAUNCHER", "SUDO_USER"):  # which the runs' commands would name
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.fixture
def example(suite):
    """Copy examples/own_link into the test's folder, and return the copy."""
    return shutil.copytree(EXAMPLE, suite.folder / "ma suite é")


@pytest.fixture
def router(suite):
    """Write a user's suite that has only a test file, and return its folder."""
    folder = suite.folder / "perf"
    folder.mkdir()
    (folder / "test_router.py").write_text(ROUTER_TESTS)
    return folder


@pytest.fixture(scope="module")
def module_suite(tmp_path_factory):
    """Return a `Suite` for the fixtures that a whole file of tests shares."""
    return Suite(tmp_path_factory.mktemp("suite"))


@pytest.fixture(scope="session")
def local_plan():
    """Return the plan of a plain run on this machine, with the default limits."""
    target = Target(choose_datapath("auto"))
    return Plan(target, load_limits(DEFAULT_LIMITS, None, environment_of(target).regime))


@pytest.fixture(scope="session")
def shared_run(local_plan, tmp_path_factory):
    """Keep one run open for all workbenches, since its agent is slow to start."""
    run = Run(local_plan, tmp_path_factory.mktemp("logs"))
    yield run
    run.close()


@pytest.fixture
def workbench(shared_run):
    """Give a test a bench of its own, to build and measure without starting fabricbench."""
    shared_run.forget_samples()
    bench = Bench(shared_run, "selftest")
    yield bench
    bench.close()
