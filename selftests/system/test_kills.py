"""`kill -9` at 200 random moments, spread over every experiment and a guest."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")
KILLS_OF_EACH = os.environ.get("FABRICBENCH_TEST_INTERRUPTIONS", "20")
EXPERIMENTS = (
    "namespace_link",
    "overlay_tunnel",
    "cni_network",
    "ovn_network",
    "docker_network",
    "vm_wiring",
    "udp_sweep",
    "density",
)
SELECTIONS = {name: ["-k", name] for name in EXPERIMENTS} | {
    "ovs_chain": ["-k", "ovs_chain", "--bridges=1-4"],
    "guest": ["-k", "ovs_chain", "--bridges=1-4", f"--kernel={KERNEL}"],
    "existing_network": ["--between=netns://left,netns://right"],
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_killed_runs_leave_nothing(suite, name):
    if name == "guest" and not KERNEL:
        pytest.skip("FABRICBENCH_TEST_KERNEL names no kernel package")
    machine = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", sys.executable]
    driver = [Path(__file__).parents[1] / "integration/interruptions.py", KILLS_OF_EACH, "KILL"]
    tmp = suite.folder / "tmp"
    tmp.mkdir()
    printed = subprocess.check_output(
        [*machine, *driver, *suite.command("run", *SELECTIONS[name])],
        cwd=suite.folder,
        env=os.environ | {"TMPDIR": str(tmp), "COUNT_CGROUPS": "yes"},
    )
    endings = list(map(json.loads, printed.splitlines()))
    print("killed after", [round(ending["moment"], 1) for ending in endings], "seconds")
    for ending in endings:
        assert ending["after"] == ending["before"]
    killed_in_time = [ending for ending in endings if ending["status"] == -9]
    assert len(killed_in_time) > len(endings) / 2
    assert not list(tmp.iterdir())
