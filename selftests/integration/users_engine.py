"""Play a machine with a Docker engine of its own, run the suite on it, and print its states.

usage, as the first process of new namespaces: users_engine.py DOCKERD COMMAND...
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import docker
from interruptions import processes

from fabricbench.agent import shield
from fabricbench.host import cgroups, linux
from fabricbench.host.programs import require
from fabricbench.model.images import SCRATCH
from fabricbench.target.images.containers import container_image

STATE = "ip -brief link; cat /proc/mounts; iptables -S; iptables -t nat -S; ls -AR /run/d/data/*s"


def spare_the_real_machine():
    linux.unshare(linux.NEW_MOUNT)
    shield.freeze_machine_settings()


def start_engine(dockerd):
    """Start the user's own dockerd with one running container, and return a client of it."""
    linux.mount_new("tmpfs", "/run")
    SCRATCH.mkdir()
    shield.catch_writes("/etc")
    shield.catch_writes("/opt")
    cgroups.enter(os.environ["USERS_CGROUP"])
    options = ["--data-root=/run/d/data", "--storage-driver=vfs", "--config-file=/run/d.json"]
    Path("/run/d.json").write_text('{"exec-opts": ["native.cgroupdriver=cgroupfs"]}')
    subprocess.Popen([dockerd, *options], stdout=sys.stderr, preexec_fn=spare_the_real_machine)
    wait_until(Path("/run/docker.sock").exists)
    api = docker.APIClient(timeout=120)
    api.import_image_from_file(str(container_image()), "mine")
    api.create_container("mine", [require("sleep"), "infinity"], name="c1")
    api.start("c1")
    return api


def state(api):
    """Return everything about the machine and its engine that a run must leave as it was."""
    container = api.inspect_container("c1")["State"]
    count = len(api.containers(all=True))
    return {
        "machine": subprocess.check_output(["sh", "-ec", STATE], text=True),
        "container": [container["Status"], container["Pid"], container["StartedAt"], count],
        "cgroups": sorted(folder for folder, _, _ in os.walk("/sys/fs/cgroup")),
        "processes": processes(),
    }


def wait_until(condition):
    """Poll a condition for two minutes at most. The test judges the state that follows."""
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)


def suite_has_a_container():
    return any(Path("/sys/fs/cgroup").glob("**/fabricbench-*/*/docker/*/"))


def main(dockerd, command):
    api = start_engine(dockerd)
    states = {"before": state(api)}
    states["status of a whole run"] = subprocess.run(command, stdout=sys.stderr).returncode
    states["after a whole run"] = state(api)
    run = subprocess.Popen(command, stdout=sys.stderr)
    wait_until(suite_has_a_container)
    states["during"] = state(api)
    run.kill()
    run.wait()
    wait_until(lambda: state(api) == states["before"])
    states["after kill -9"] = state(api)
    print(json.dumps(states))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
