"""Whole runs of the suite: their output, their files and their exit status."""

import json
import os
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest

from fabricbench.host.lock import machine_lock


def test_a_run_writes_everything_without_being_asked(suite):
    junit, benchmarks = suite.folder / "junit.xml", suite.folder / "benchmarks.json"
    ran = suite.run(
        *("-k", "ovs_chain", "--bridges", "1..2", suite.lax_limits, "--gate"),
        *("--junitxml", junit, "--benchmark-json", benchmarks),
    )
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 6), ran.output
    assert re.search(r"Tested on: OVS .* datapath.\nFabric .*\none-bridge .* Gbit/s", ran.output)
    assert "PASS: 3 measurements and 3 ratios are within their limits." in ran.said
    results = ran.results
    assert results["format"] == 1
    assert {"kernel", "cpu", "datapath", "clock", "ovs"} <= results["environment"]["subject"].keys()
    full_speed = {
        flow["test"]: flow
        for flow in results["measurements"]
        if "its_floor" in flow["test"] and flow["form"] == "peak"
    }
    assert [flow["fabric"] for flow in full_speed.values()] == ["one-bridge", "patch-2", "veth-2"]
    assert [check["kind"] for check in results["checks"]] == ["floor"] * 3 + ["ratio"] * 3
    for check in results["checks"]:
        low, high = check["interval"]
        assert low < check["value"] < high

    assert len(ET.parse(junit).findall(".//testcase")) == 6
    properties = ET.parse(junit).findall(".//property")
    figures = {entry.get("name"): entry.get("value") for entry in properties}
    assert float(figures["veth-2: tcp, full speed (Gbit/s)"]) > 0
    assert figures["veth-2 / one-bridge: tcp: verdict"] == "pass"
    stored = json.loads(benchmarks.read_text())["benchmarks"]
    assert len(stored) == 3
    for benchmark in stored:
        samples = full_speed[benchmark["fullname"]]["samples"]
        seconds_per_gigabit = [1 / sample for sample in samples]
        assert benchmark["stats"]["data"] == pytest.approx(seconds_per_gigabit)
    for page in ("report.html", "pytest.html"):
        assert re.search(r"(?s)<svg.*>patch<.*>veth<.*</svg>", (ran.folder / page).read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bridges", "9-1"], "--bridges.*1-3,9"),
        (["--bridges="], "--bridges.*1-3,9"),
        (["--streams=0"], "--streams"),
        (["--metrics=tpc"], "tcp,udp,latency,connect"),
        (["--profile=fast"], "smoke, quick, published"),
        (["--limits", "/etc/passwd"], "/etc/passwd.*line 1"),
        (["--tune=absent.sh"], "absent.sh does not exist"),
        (["--tolerance=5"], "write 5%"),
        (["--against=self", "--soak=10"], "--soak.*needs a unit"),
        (["--soak=10m"], "--soak.*add --against"),
        (["--against=self", "--ip=6", "--traffic=tools"], "--ip 6 needs the generator"),
        (["--against=old"], "iptables=FILE or self"),
        (["--against=kernel=6.1"], "needs --kernel too"),
        (["--clock=instructions"], "add --kernel"),
        (["--kernel=/etc/passwd"], "--kernel: .*passwd"),
        (["--vm-kernel=/etc/passwd"], "--vm-kernel: .*passwd"),
        (["--vpp=/etc"], "/etc holds no VPP"),
        (["--rates=1G-2G"], "--rates.*FIRST-LAST:STEP"),
        (["--instances=301"], "--instances.*1 to 300"),
        (["--endpoints=container"], "vm, namespace"),
        (["--tune-timeout=1-3"], "one whole number"),
        (["--hold", "-n2"], "leave out --kernel, -n"),
        (["--ovs=/etc"], "/etc holds no Open vSwitch: .*ovs-vswitchd"),
        (["--baseline=/etc/passwd"], "/etc/passwd is truncated, or is not JSON"),
    ],
)
@pytest.mark.apart
def test_bad_input_is_one_line_and_status_4_before_anything_is_made(suite, arguments, message):
    ran = suite.run(*arguments)
    assert ran.status == 4
    assert re.fullmatch(f"ERROR: .*{message}.*", ran.output.strip())
    assert not ran.folder.exists()


@pytest.mark.apart
@pytest.mark.parametrize(("datapath", "left_out"), [("userspace", 2), ("kernel", 0)])
def test_very_long_veth_chains_have_bounds_only_on_the_kernel_datapath(suite, datapath, left_out):
    chosen = ("-k", "ovs_chain", "--bridges=32,33", f"--datapath={datapath}")
    listed = suite.call("run", *chosen, "--collect-only", "-q").stdout
    assert listed.count("::") == 10 - left_out


def test_earlier_results_are_never_overwritten(suite):
    first = suite.one_bridge("--profile=smoke")
    before = first.results
    again = suite.call("run", "--profile=smoke", "--results", first.folder)
    assert (first.status, again.returncode, first.results) == (0, 4, before)


def test_smoke_judges_no_speed_so_it_cannot_pass_a_gate(suite):
    ran = suite.one_bridge("--profile=smoke", "--gate")
    assert (ran.status, ran.outcomes, ran.results["checks"]) == (1, ["passed"], [])


def test_a_missing_program_is_a_skip_that_says_how_to_get_it(suite):
    without_ovs = suite.without("ovs-vswitchd")
    ran = suite.one_bridge(before=without_ovs)
    assert (ran.status, ran.outcomes) == (1, ["skipped"])
    assert "apt-get install openvswitch-switch" in ran.said
    partly_without_ovs = ("-k", "namespace_link and floor", "--profile=smoke")
    assert suite.run(*partly_without_ovs, before=without_ovs).status == 0
    assert (
        "--gate allows no skip"
        in suite.run(*partly_without_ovs, "--gate", before=without_ovs).output
    )


def test_a_missing_privilege_is_a_skip_that_says_how_to_get_it(suite):
    ran = suite.one_bridge(before=["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"])
    assert (ran.status, ran.outcomes) == (1, ["skipped"])
    assert "sudo" in ran.said


def test_a_fabric_that_fails_to_build_is_an_error_with_the_daemons_log(suite):
    suite.copy_of_ovs(".")
    suite.stand_in("bin/ovs-vswitchd", '[ "$1" = --version ] || { echo out of luck; exit 3; }')
    ran = suite.run("-k", "namespace_link and floor", "--profile=smoke", "--ovs", suite.folder)
    assert (ran.status, ran.outcomes) == (1, ["passed", "passed", "error", "error"])
    assert re.search(r"(?s)ovs-vswitchd died: it exited with status 3.*out of luck", ran.output)


def test_a_second_run_waits_and_says_why(suite):
    command = suite.command(
        "run", "-k", "ovs_chain", "--bridges=1", "--profile=smoke", "--results=second"
    )
    with machine_lock(print):
        second = subprocess.Popen(command, cwd=suite.folder, stdout=subprocess.PIPE, text=True)
        notice = next(line for line in second.stdout if "waiting" in line or "passed" in line)
        assert f"another fabricbench run (process {os.getpid()})" in notice
        with pytest.raises(subprocess.TimeoutExpired):
            second.wait(3)
    assert "1 passed" in second.communicate(timeout=300)[0]


def test_a_command_that_logs_its_runs_says_that_it_waits(suite):
    calibrate = suite.command("calibrate", "--output=own.toml", "-k", "ovs_chain", "--bridges=1")
    command = ["timeout", "300", *calibrate]  # a silent one would wait for us for two hours
    with (
        machine_lock(print),
        subprocess.Popen(command, cwd=suite.folder, stdout=subprocess.PIPE, text=True) as second,
    ):
        notice = next(line for line in second.stdout if "waiting" in line)
        second.terminate()
    assert f"another fabricbench run (process {os.getpid()})" in notice
