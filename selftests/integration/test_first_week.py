"""What a new user types, and the machines that they type it on."""

import os
import signal
import subprocess
import sys
import time

import pytest

from fabricbench.host.temporary import temporary_folder
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth

pytestmark = pytest.mark.apart
ONE_QUICK_TEST = ("-k", "namespace_link and floor and linux_bridge", "--profile=smoke")
MISTAKES = """
import math, pytest
from fabricbench.api import is_no_slower, throughput
from topologies.namespace_link import veth

@pytest.fixture
def figure(bench):
    return throughput(bench.fabric(veth()))

def test_comma(figure):
    assert figure / figure, 5.0

def test_no_call(figure):
    assert figure.reaches

def test_no_reference(figure):
    assert is_no_slower(figure.fabric)

def test_infinite(figure):
    assert figure.reaches(math.inf)

def test_sound(figure):
    assert figure.reaches(1e-6)
"""
IN_NEW_MOUNT_NAMESPACE = ["unshare", "--mount", "sh", "-ec"]


def test_a_test_that_decides_no_claim_fails_in_one_line_and_lf_repeats_just_those(suite):
    (suite.folder / "test_mine.py").write_text(MISTAKES)
    (suite.folder / "pytest.ini").touch()
    ran = suite.run("test_mine.py", "--profile=smoke")
    assert ran.outcomes == ["failed"] * 4 + ["passed"], ran.output
    assert all("\n" not in test["message"] for test in ran.results["tests"])
    again = suite.run(
        "test_mine.py", "--profile=smoke", "--lf", "--pdb", input="p figure.metric\nc\n" * 4
    )
    assert "4 failed" in again.output
    assert "test_mine.py(11)test_comma()" in again.output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--against=tune=none"], "would compare a thing with itself"),
        (["--tune=/bin/true", "--tune", "/bin/false"], "--tune is given 2 times"),
        (["--limits=/dev/zero"], "not a regular file"),
        ([f"--baseline={'x' * 300}"], "File name too long"),
    ],
)
def test_a_mistake_is_one_line(suite, arguments, complaint):
    ran = suite.run(*ONE_QUICK_TEST, *arguments)
    assert (ran.status, len(ran.output.strip().splitlines())) == (4, 1), ran.output
    assert complaint in ran.said


def test_a_run_that_fills_the_disk_is_not_stored_as_a_pass(suite):
    # This wrapper prints the stored results too, since the disk goes with its namespace.
    small_disk = 'mkdir small; mount -t tmpfs -o size=1m small small; "$@" || cat small/*/*.json'
    wrapper = [*IN_NEW_MOUNT_NAMESPACE, small_disk, "-"]
    fill = suite.script(f"head -c 2M /dev/zero >>'{suite.folder}/small/fill' 2>&- || :")
    done = suite.call(
        "run", *ONE_QUICK_TEST, f"--tune={fill}", "--results=small/run", before=wrapper
    )
    assert "No space left on device" in " ".join(done.stdout.split())
    assert "PASS" not in done.stdout, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    assert '"exit_status": 0' not in done.stdout


def test_a_run_needs_no_home_takes_any_tmpdir_and_clears_what_a_killed_one_left(suite):
    tmp = suite.folder / "tmp dir"
    tmp.mkdir()
    (tmp / "fabricbench-temporary-left/logs").mkdir(parents=True)
    (tmp / "fabricbench-results").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp)}
    environment.pop("HOME", None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp))
        with temporary_folder() as in_use:
            ran = suite.run(
                "-k", "docker and floor and 1-tcp-nat", "--profile=smoke", env=environment
            )
            assert {path.name for path in tmp.iterdir()} == {"fabricbench-results", in_use.name}
    assert ran.outcomes == ["passed"], ran.output


def test_output_may_go_into_head(suite):
    done = suite.call("run", *ONE_QUICK_TEST, before=["sh", "-c", '"$@" | head -1', "-"])
    assert len(done.stdout.splitlines()) == 1, done.stdout
    assert not (suite.folder / ".benchmarks").exists()


def test_a_scripts_control_bytes_stay_out_of_the_summary(suite):
    script = suite.script(r"printf '\033[31mred\a text' >&2")
    ran = suite.run(*ONE_QUICK_TEST, f"--tune={script}")
    assert "stderr: red text\n" in (ran.folder / "summary.md").read_text()


def test_a_command_sees_its_nodes_devices_and_a_switch_takes_a_pasted_dump(workbench):
    dump = (
        "\ufeffNXST_FLOW reply (xid=0x4):\r\n cookie=0x0, duration=5.1s, table=0, n_packets=3, "
        "n_bytes=180, idle_age=1, priority=7 actions=NORMAL\r\n"
    )
    links = [
        Veth(Port("a", address="10.0.0.1/24"), Port("br", "to-a")),
        Veth(Port("b", address="10.0.0.2/24"), Port("br", "to-b")),
    ]
    nodes = (Namespace("a"), Namespace("b"), OvsBridge("br", flows=dump))
    fabric = workbench.fabric(Topology("pasted", nodes, tuple(links), "a", "b"))
    assert fabric.run("a", "ls", "/sys/class/net").split() == ["eth0", "lo"]
    assert "priority=7" in fabric.run("host", "ovs-ofctl", "dump-flows", "br")
    workbench.sample([])  # which raises unless traffic gets through


# It prints a line once it waits or has the lock, and holds the lock until its input is closed.
WAITER = """
import sys
from pathlib import Path
from fabricbench.host import lock

lock._LOCKED_NODE = Path("lock")
with lock.machine_lock(lambda _: print(flush=True)), open("order", "a") as order:
    print(flush=True)
    sys.stdin.read()
    print(sys.argv[1], file=order)
"""


def test_waiting_runs_get_the_machine_in_the_order_of_their_arrival(suite):
    (suite.folder / "lock").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    waiters = []
    for number in "012345":
        waiter = subprocess.Popen([sys.executable, "-c", WAITER, number], cwd=suite.folder, **pipes)
        waiter.stdout.readline()
        waiters.append(waiter)
    for waiter in reversed(waiters):
        waiter.stdin.close()
    assert [waiter.wait(60) for waiter in waiters] == [0] * 6
    assert (suite.folder / "order").read_text().split() == list("012345")


def test_time_spent_suspended_is_not_counted():
    code = (
        "import time; from fabricbench.host.clock import clock\n"
        "with clock.watching():\n"
        "    print(flush=True); input(); print(time.monotonic() - clock.monotonic())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        process.send_signal(signal.SIGCONT)
        seconds_not_counted, _ = process.communicate(b"\n")
    assert float(seconds_not_counted) > 2.9


def test_ipv4_settings_that_a_namespace_came_with_are_reset():
    """Only the machine's first namespace hands them down, so here they are set by hand."""
    code = "from fabricbench.agent.inheritance import *; reset_inherited_settings()"
    keys = "net.ipv4.ip_forward net.ipv4.conf.default.rp_filter"
    script = f'for key in {keys}; do sysctl -qw $key=1; done; "$0" -c "$1"; sysctl -n {keys}'
    printed = subprocess.check_output(
        ["unshare", "--net", "sh", "-ec", script, sys.executable, code]
    )
    assert printed.split() == [b"0", b"0"]
