"""What a selection runs, what it refuses, and what `./run` installs for it."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.apart
ROOT = Path(__file__).parents[2]
MARKED_SUITE = """
import pytest
from fabricbench.api import is_no_slower
from topologies.namespace_link import veth

@pytest.mark.change
@pytest.mark.metrics("connect")
def test_change(bench):
    assert is_no_slower(bench.fabric(veth()))
"""
SUITE_WITH_NAMED_FABRICS = """
import pytest
from dataclasses import replace
from topologies.namespace_link import veth

pytestmark = pytest.mark.change
OFFICE = replace(veth(), name="office")

def test_global(bench):
    bench.fabric(OFFICE)

@pytest.mark.parametrize("topology", [replace(veth(), name="campus")])
def test_parameter(bench, topology):
    bench.fabric(topology)
"""
LISTING_NARROWED_TESTS = """
def pytest_collection_finish(session):
    from fabricbench.plugin.axes import workloads_of

    whole = [item for item in session.items if not item.get_closest_marker("brief")]
    assert len(whole) > 20
    print("narrowed:", [item.name for item in whole if "udp_sizes" not in workloads_of(item)])
"""


def listed(suite, *arguments):
    """Let a gate collect its tests without running them, and return its process."""
    return suite.call("gate", "--against=self", *arguments, "--collect-only", "-qq")


@pytest.mark.parametrize(
    ("option", "selection"),
    [
        ("--soak=10m", "restart"),
        ("--directions=reverse", "restart"),
        ("--streams=4", "loaded_switch"),
        ("--delay=20ms", "one_bridge"),
    ],
)
def test_an_option_that_no_selected_test_takes_is_refused(suite, option, selection):
    done = listed(suite, option, "-k", selection)
    assert done.returncode == 4, done.stdout
    assert f"{option.partition('=')[0]} would have no effect on any selected test" in done.stdout


def test_one_selected_test_that_takes_an_option_is_enough(suite):
    options = ("--soak=10m", "--bridges=1", "--directions=reverse", "--streams=4", "--flows=100")
    done = listed(suite, *options, "-k", "restart or one_bridge")
    assert done.returncode == 0, done.stdout


def test_a_project_files_default_need_not_suit_a_selection_that_is_typed(suite):
    (suite.folder / "fabricbench.toml").write_text('soak = "10m"\nk = "ovsdb"')
    done = listed(suite, "-k", "restart")
    assert done.returncode == 0, done.stdout
    assert ": 1\n" in done.stdout, done.stdout
    assert "--soak would have no effect" in listed(suite).stdout


def test_a_topology_that_is_a_global_selects_tests_and_never_drops_any(suite):
    (suite.folder / "test_named.py").write_text(SUITE_WITH_NAMED_FABRICS)
    (suite.folder / "pytest.ini").touch()

    def selected(expression):
        return listed(suite, "test_named.py", "-v", "-k", expression).stdout

    by_global = selected("office and not campus")
    assert "test_global" in by_global
    assert "test_parameter" not in by_global
    assert "'office' matches no test" in selected("not office")


def test_a_tests_id_may_be_added_to_a_wider_runs_options_unless_they_have_a_soak(suite):
    test = "tests/test_kernel_tables.py::test_tables_are_no_slower"
    assert listed(suite, test, "--streams=4").returncode == 0
    assert "--soak would have no effect" in listed(suite, test, "--soak=10m").stdout


def test_the_size_of_a_fabric_that_is_not_selected_is_no_fault(suite):
    done = listed(suite, "--flows=2000", "--metrics=ovsdb_sets")
    assert done.returncode == 0, done.stdout


def test_every_bundled_comparison_but_a_brief_one_has_the_whole_gates_workloads(suite):
    (suite.folder / "narrowed.py").write_text(LISTING_NARROWED_TESTS)
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{suite.folder}"}
    arguments = ("run", "--against=self", "--collect-only", "-qq", "-pnarrowed")
    done = suite.call(*arguments, env=environment)
    assert "narrowed: []" in done.stdout, done.stdout


def test_a_gate_keeps_to_the_metrics_of_a_tests_marker(suite):
    folder = suite.folder / "perf"
    folder.mkdir()
    (folder / "test_marked.py").write_text(MARKED_SUITE)
    options = ("--against=self", "--tolerance=90%", "--directions=forward", "--ip=4")
    ran = suite.run(folder, *options, command="gate")
    assert {check["metric"] for check in ran.results["checks"]} == {"connect"}, ran.output


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["compare", "--tunes", "none", "docker.sh", "cni.sh", "--metrics=udp"], []),
        (["gate", "--tune", "vm_wiring.sh", "--results=docker"], []),
        (["compare", "--tunes", "none", "a.sh", "-k", "cni"], ["containernetworking-plugins"]),
        (["compare", "--tunes", "none", "a.sh", "--metrics", "nuttcp"], ["nuttcp"]),
    ],
)
def test_run_installs_only_what_the_selection_runs(suite, arguments, wanted):
    environment = suite.stand_in("apt-get", 'echo "$@"; exit 1')
    environment["XDG_CACHE_HOME"] = str(suite.folder)
    # OVS is hidden too, so that every case ends at apt-get.
    script = """
        mount -t tmpfs run /run; mkdir /run/upper /run/work
        mount -t overlay -o lowerdir=/usr,upperdir=/run/upper,workdir=/run/work usr /usr
        rm -rf /usr/lib/cni /usr/lib/*/libvirt
        rm -f /usr/*bin/ovs-vswitchd /usr/*bin/dockerd /usr/bin/nuttcp /usr/bin/sockperf
        "$0" "$@" || :
    """
    argv = ["unshare", "--mount", "--net", "sh", "-ec", script, ROOT / "run", *arguments]
    subprocess.run(argv, env=environment, cwd=suite.folder, capture_output=True, check=True)
    installed = (suite.folder / "fabricbench/install.log").read_text().split()
    optional = ("containernetworking-plugins", "docker.io", "libvirt-daemon", "nuttcp", "sockperf")
    assert "openvswitch-switch" in installed
    assert [package for package in optional if package in installed] == wanted
