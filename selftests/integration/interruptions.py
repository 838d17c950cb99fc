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

USERS_OWN = """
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
    with suppress(ChildProcessError):  # orphans are ours to reap
        while os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            os.wait()
    return sorted(path.name for path in Path("/proc").glob("[0-9]*"))


def state():
    return [processes(), subprocess.check_output(["sh", "-ec", STATE], text=True)]


def finished(log):
    """The tests before the last that began."""
    return max(0, log.read_text().count("::test_") - 1)


def interrupt(number, command, how, awaits_a_result, seconds):
    folder, log, before = Path(f"interrupted-{number}"), Path(f"interrupted-{number}.log"), state()
    with log.open("w") as output:
        run = subprocess.Popen(
            [*command, "-v", f"--results={folder}"], stdout=output, process_group=0
        )
    start = time.monotonic()
    while awaits_a_result and not finished(log) and time.monotonic() < start + 300:
        time.sleep(0.05)
    time.sleep(seconds)
    moment = time.monotonic() - start
    during, is_running = state(), run.poll() is None
    # Ctrl-C goes to the whole group; kill(1) to pytest alone.
    with suppress(ProcessLookupError):  # a short run may be over
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
    status = run.wait(120)
    deadline = time.monotonic() + 30
    while (after := state()) != before and time.monotonic() < deadline:
        time.sleep(0.1)
    results = folder / "results.json"
    stored = len(json.loads(results.read_text())["tests"]) if results.exists() else 0
    announced = finished(log)
    states = {"before": before, "during": during, "after": after, "was_running": is_running}
    return {**states, "status": status, "stored": stored, "announced": announced, "moment": moment}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    subprocess.run(["sh", "-ec", USERS_OWN], check=True, stdout=subprocess.DEVNULL)
    rng, names, latest = random.Random(2), sys.argv[2].split(","), 4
    for number, name in zip(range(int(sys.argv[1])), cycle(names)):
        # Each signal comes once at the start, and once after the first result. The rest fall
        # between those, most densely at first, where most is being set up.
        is_first = number < 2 * len(names)
        seconds = rng.uniform(0.2, 4) if is_first else math.exp(rng.uniform(0, math.log(latest)))
        how = signal.Signals[f"SIG{name}"]
        ending = interrupt(number, sys.argv[3:], how, is_first and number % 2, seconds)
        latest = max(latest, ending["moment"])
        print(json.dumps(ending), flush=True)
