"""However a run ends, the machine is as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

MOMENTS = os.environ.get("FABRICBENCH_TEST_INTERRUPTIONS", "6")


def test_interrupted_runs_leave_nothing_and_spare_the_users_own_bridge(suite):
    # Namespaces stand in for the machine, so that the user's OVS can be a real one.
    machine = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    driver = [
        sys.executable,
        Path(__file__).with_name("interruptions.py"),
        MOMENTS,
        "INT,TERM,KILL",
    ]
    # The first test samples every chain, so it takes more streams to leave the later ones work.
    run = suite.command(
        "run", "-k", "ovs_chain", "--bridges=1,9", "--streams=1-4", suite.lax_limits
    )
    done = subprocess.run(
        [*machine, *driver, *run], cwd=suite.folder, capture_output=True, text=True, timeout=1200
    )
    assert done.returncode == 0, done.stderr
    endings = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(endings) == int(MOMENTS)
    for ending in endings:
        assert ending["after"] == ending["before"]
        assert ending["stored"] >= ending["announced"]
        if ending["was_running"]:
            assert ending["status"] != 0
    # A run that was well under way must show in the state, or comparing states proves nothing.
    under_way = [ending for ending in endings if ending["announced"] and ending["was_running"]]
    assert under_way
    for ending in under_way:
        assert ending["during"] != ending["before"]
