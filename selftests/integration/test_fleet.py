"""Runs that pytest-xdist spreads over workers, and over machines with a real sshd."""

import json
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

pytestmark = pytest.mark.apart
FLOORS = ("-k", "namespace_link and floor")


def test_two_workers_on_one_machine_never_measure_at_once(suite):
    log = suite.folder / "turns"
    script = suite.script(f"echo $PYTEST_XDIST_WORKER >> '{log}'")
    ran = suite.run(*FLOORS, "-n", "2", "--profile=smoke", f"--tune={script}")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 4), ran.output
    assert sorted(worker for worker, _ in groupby(log.read_text().split())) == ["gw0", "gw1"]


@pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="openssh-server is not installed")
def test_a_fleet_yields_one_report_that_names_each_results_machine(suite):
    machines = [
        f"--tx=ssh=-F {suite.folder}/ssh_config lab-{n}//python={sys.executable}" for n in "ab"
    ]
    limits = suite.file("[tolerance]\ndefault = 0.99\ntcp_unconstrained = 0.99")
    run = suite.command(
        *(
            "run",
            "-k",
            "namespace_link",
            "--against=self",
            "--metrics=tcp",
            "--directions=forward",
            "--ip=4",
        ),
        *(f"--limits={limits}", "--results=fleet", *machines),
    )
    lab = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-e"]
    script = Path(__file__).with_name("two_machines.sh")
    done = subprocess.run([*lab, script, *run], cwd=suite.folder, capture_output=True, timeout=900)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    results = json.loads((suite.folder / "fleet/results.json").read_text())
    assert results["machines"].keys() == {"lab-a", "lab-b"}
    assert len(results["tests"]) == 4
    assert {each["machine"] for each in results["tests"]} == {"lab-a", "lab-b"}
    for test in results["tests"]:
        own = [each for each in results["measurements"] if each["test"] == test["test"]]
        assert {(each["site"], each["machine"]) for each in own} == {
            (site, test["machine"]) for site in ("subject", "reference")
        }
    page = (suite.folder / "fleet/report.html").read_text()
    assert all(f"<td>lab-{n}</td>" in page and f"reference on lab-{n}" in page for n in "ab")
