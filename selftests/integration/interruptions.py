"""Play a machine with an OVS of its own, interrupt runs on it, and print its state around each.

usage, as the first process of new namespaces: interruptions.py COUNT SIGNAL,... COMMAND...
"""

import json
import math
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

SET_UP_USERS_NETWORK = """
    mount -t tmpfs run /run && mkdir /run/openvswitch /run/netns && cd /run/openvswitch
    ovsdb-tool create conf.db
    ovsdb-server conf.db --remote=punix:db.sock --detach --no-chdir --pidfile
    ovs-vswitchd --detach --pidfile
    ovs-vsctl add-br br1 -- set bridge br1 datapath_type=netdev
    ip netns add left; ip netns add right
    ip -n left link add eth0 up type veth peer name eth0 netns right; ip -n right link set eth0 up
    ip -n left address add 10.0.0.1/24 dev eth0; ip -n right address add 10.0.0.2/24 dev eth0
    nft add table ip mine
"""
STATE = """
    ip -brief link; ip netns; cat /proc/mounts; nft list ruleset; ovs-vsctl show
    ovs-ofctl dump-flows --no-stats br1; ls -A /run /run/openvswitch /dev/shm
    [ -z "$COUNT_CGROUPS" ] || find /sys/fs/cgroup -type d # which other tests' runs have too
"""


def processes():
    """Return the id of every process on this machine, after reaping the orphans that have ended."""
    with suppress(ChildProcessError):
        while os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            os.wait()
    return sorted(path.name for path in Path("/proc").glob("[0-9]*"))


def state():
    """Return everything about the machine that a run must leave as it was."""
    return [processes(), subprocess.check_output(["sh", "-ec", STATE], text=True)]


def finished_tests(log):
    """Count the tests that a run's log shows as finished: all but the last one that began."""
    return max(0, log.read_text().count("::test_") - 1)


def state_once_restored(before):
    """Give the kernel a while to clean up, and return the state that the machine is then in."""
    deadline = time.monotonic() + 30
    after = state()
    while after != before and time.monotonic() < deadline:
        time.sleep(0.1)
        after = state()
    return after


def interrupt(number, command, signal_number, awaits_a_result, seconds):
    """Start a run, send it a signal, and return what was seen before, during and after it.

    The signal comes `seconds` after the start, or after the first result if `awaits_a_result`.
    """
    folder = Path(f"interrupted-{number}")
    log = Path(f"interrupted-{number}.log")
    before = state()
    with log.open("w") as output:
        run = subprocess.Popen(
            [*command, "-v", f"--results={folder}"], stdout=output, process_group=0
        )
    start = time.monotonic()
    if awaits_a_result:
        while not finished_tests(log) and time.monotonic() < start + 300:
            time.sleep(0.05)
    time.sleep(seconds)
    moment = time.monotonic() - start
    during = state()
    was_running = run.poll() is None
    with suppress(ProcessLookupError):  # A short run may be over.
        if signal_number == signal.SIGINT:  # Ctrl-C goes to the whole group.
            os.killpg(run.pid, signal_number)
        else:
            os.kill(run.pid, signal_number)
    status = run.wait(120)
    after = state_once_restored(before)
    results = folder / "results.json"
    stored_tests = len(json.loads(results.read_text())["tests"]) if results.exists() else 0
    return {
        "before": before,
        "during": during,
        "after": after,
        "was_running": was_running,
        "status": status,
        "stored": stored_tests,
        "announced": finished_tests(log),
        "moment": moment,
    }


def main(count, signal_names, command):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    subprocess.run(["sh", "-ec", SET_UP_USERS_NETWORK], check=True, stdout=subprocess.DEVNULL)
    rng = random.Random(2)
    latest_moment = 4
    for number, name in zip(range(count), cycle(signal_names)):
        # Each signal comes once at the start, and once after the first result. The rest fall
        # between those, most densely at first, where most is being set up.
        if number < 2 * len(signal_names):
            awaits_a_result = number % 2 == 1
            seconds = rng.uniform(0.2, 4)
        else:
            awaits_a_result = False
            seconds = math.exp(rng.uniform(0, math.log(latest_moment)))
        ending = interrupt(number, command, signal.Signals[f"SIG{name}"], awaits_a_result, seconds)
        latest_moment = max(latest_moment, ending["moment"])
        print(json.dumps(ending), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2].split(","), sys.argv[3:])
