"""Run on the emulated machine: set up what a user has, run fabricbench, and note the state.

usage: on_users_machine.py with_vms|without_vms|whole_gate

Each note is a line of JSON, which test_users_machine.py judges.
"""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from fabricbench.target.images.containers import container_image

SET_UP_USERS_NETWORK = """
    modprobe kvm_amd; modprobe vhost_net
    sysctl -qw net.ipv4.conf.all.rp_filter=1
    systemctl stop '*.timer' libvirtd.service  # which would soon end by itself
    docker import {image} mine; docker run -d --name mine mine sleep infinity
    ovs-vsctl add-br ovs0; ip link add br0 up type bridge
    for end in br0-1 br0-2 ovs0-1 ovs0-2; do
        ip netns add $end
        ip link add $end up type veth peer name eth0 netns $end
        ip -n $end address add 10.97.0.${{end#*-}}/24 dev eth0
        ip -n $end link set eth0 up
        case $end in br0*) ip link set $end master br0;; *) ovs-vsctl add-port ovs0 $end;; esac
    done
    rmmod br_netfilter; sleep 10
"""
PINGS = {
    "bridge": "ip netns exec br0-1 ping -q 10.97.0.2",
    "ovs": "ip netns exec ovs0-1 ping -q 10.97.0.2",
    "docker": "ping -q 172.17.0.2",
}
STATE = {
    "mounts": "cat /proc/mounts",
    "sysctls": "sysctl -ae",
    "cgroups": "find /sys/fs/cgroup -name cgroup.subtree_control | xargs grep -c .",
    "links": "ip -brief link; ip -brief address; ip route; ip netns; ovs-vsctl show",
    "rules": "nft --stateless list ruleset; ip rule",
    "services": "systemctl list-units --type=service --state=running,failed --no-legend --plain",
    "files": "find /tmp /var/tmp /dev/shm /etc /var/lib/cni /run -maxdepth 2 2>&-; docker ps -aq",
    "programs": "ps -eo comm= -N --ppid 2",
    # In place of kernel.tainted: Debian's 6.12 warns once, of a memcpy, at any Geneve option.
    "warnings": "dmesg -t | sed -n '/cut here/{n;p}' | grep -v 'field-spanning write'",
    "br_netfilter": "ls -d /proc/sys/net/bridge 2>&-",
}
MOVES_BY_ITSELF = re.compile(
    r"fs\.(dentry-state|file-nr|inode-|quota|aio-nr)|kernel\.(random|ns_last_pid|pty\.nr|perf_event_max)"
    r"|kernel\.tainted|net\.netfilter\.nf_conntrack_count|\(udev-worker\)"
)
NEUTRON = ["-k", "vm_wiring and floor and neutron_veth and vm_to_vm", "--endpoints=namespace"]
DOCKER = ["-k", "docker_network and floor and 1-tcp-nat"]
EXPERIMENTS = {
    "ovs_chain": ["-k", "ovs_chain", "--bridges=1,3"],
    "namespace_link": ["-k", "namespace_link and floor", "--delay=0ms,2ms"],
    "cni_network": ["-k", "cni_network and floor"],
    "ovn_network": ["-k", "ovn_network and floor"],
    "docker_network": ["-k", "docker_network and floor and not nuttcp"],
    "vm_wiring": ["-k", "vm_wiring and floor and vm_to_vm"],
    "udp_sweep": ["-k", "udp_sweep and not vpp"],
    "density": ["-k", "density", "--instances=2", "--rules=5", "--metrics=tcp"],
    "existing_network": ["--between=netns://ovs0-1,netns://ovs0-2"],
    "overlay_tunnel": ["-k", "overlay_tunnel and not gre"],
    "installed kernel": ["-k", "ovs_chain", "--bridges=1", "--kernel={release}"],
}
ON_KVM = ("installed kernel", "vm_wiring")
VLANS = """
import pytest
from fabricbench.api import throughput
from fabricbench.topology import LinuxBridge, Namespace, Port, Topology, Veth

@pytest.mark.parametrize("vlan", [5, 6])
def test_over_a_trunk(bench, vlan):
    nodes = (Namespace("a"), Namespace("b"), LinuxBridge("x"), LinuxBridge("y"))
    links = (
        Veth(Port("a", address="10.0.0.1/24"), Port("x", "to-a", vlan=5)),
        Veth(Port("x", "to-y"), Port("y", "to-x")),
        Veth(Port("b", address="10.0.0.2/24"), Port("y", "to-b", vlan=vlan)),
    )
    assert throughput(bench.fabric(Topology("vlans", nodes, links, "a", "b"))).reaches(0)
"""
# Each of these experiments is also killed, once it has this program running or this file open.
KILLED = {
    "docker_network": "containerd-shim",
    "vm_wiring": "/dev/vhost-net",
    "ovn_network": "ovn-controller",
}


def sh(script):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout


def state():
    """Return every line of the machine's state that should not change, after its subject."""
    lines = set()
    for subject, script in STATE.items():
        for line in sh(script).splitlines():
            if not MOVES_BY_ITSELF.match(line):
                lines.add(f"{subject}: {line}")
    return lines


def differences(before):
    """Return the lines of the state that have come or gone, allowing a while for clean-up.

    A module that a run loads stays, so new sysctls do not count. Changed ones do.
    """
    keys_before = {line.partition(" = ")[0] for line in before}

    def is_new_sysctl(line):
        return line.startswith("sysctls") and line.partition(" = ")[0] not in keys_before

    for _ in range(5):
        changed = sorted(line for line in state() ^ before if not is_new_sysctl(line))
        if not changed:
            break
        time.sleep(3)
    return changed


def start(name, arguments, command=("run", "--profile=smoke")):
    """Start fabricbench, with its results and its log under this name in /mnt."""
    release = sh("uname -r").strip()
    argv = [sys.executable, "-m", "fabricbench", *command, f"--results=/mnt/{name}"]
    argv += [argument.format(release=release) for argument in arguments]
    with Path(f"/mnt/{name}.log").open("w") as log:
        return subprocess.Popen(argv, stdout=log, stderr=log)


def note(name, before, **observations):
    """Print what a run has changed on the machine, and whatever else was seen of it."""
    print(json.dumps({"name": name, "changed": differences(before), **observations}), flush=True)


def run(name, arguments, before):
    """Run a smoke profile to its end, and note its distinct outcomes and its target's facts."""
    status = start(name, arguments).wait()
    stored = Path("/mnt", name, "results.json")
    outcomes = []
    facts = None
    if stored.exists():
        results = json.loads(stored.read_text())
        outcomes = list(dict.fromkeys(test["outcome"] for test in results["tests"]))
        facts = results["environment"].get("subject")
    note(name, before, status=status, outcomes=outcomes, facts=facts)


def kill(name, before):
    """Start an experiment, and kill it once it has the program or file that KILLED names."""

    def sightings():
        return sh("ls -l /proc/[0-9]*/exe /proc/[0-9]*/fd").count(KILLED[name])

    sightings_without_the_run = sightings()
    process = start(f"killed {name}", EXPERIMENTS[name])
    while sightings() <= sightings_without_the_run and process.poll() is None:
        time.sleep(1)
    process.kill()
    note(f"killed {name}", before, status=process.wait())


def run_and_kill(names, before):
    for name in names:
        if name in KILLED:
            kill(name, before)
        run(name, EXPERIMENTS[name], before)


def load_br_netfilter():
    """Load the module as a careful user would, after letting their own bridge's traffic pass."""
    sh("iptables -I FORWARD -i br0 -j ACCEPT; modprobe br_netfilter")


def with_vms():
    """Run the experiments that need KVM."""
    load_br_netfilter()
    run_and_kill(ON_KVM, state())


def without_vms():
    """Run the other experiments, and last a broken fabricbench that must change the state."""
    before = state()
    run("docker without br_netfilter", DOCKER, before)
    run("neutron without br_netfilter", NEUTRON, before)
    load_br_netfilter()
    before = state()
    run_and_kill([name for name in EXPERIMENTS if name not in ON_KVM], before)
    Path("test_vlans.py").write_text(VLANS)
    run("vlans", ["test_vlans.py"], before)
    sh("sed -i '/linux.unshare(linux.NEW_CGROUP)/d' fabricbench/host/cgroups.py")
    run("without the cgroup namespace", DOCKER, before)


def whole_gate():
    """Run a gate against the machine itself, and note all its results."""
    before = state()
    status = start("gate", ["--against=self", "--keep-going", "-v"], command=["gate"]).wait()
    results = json.loads(Path("/mnt/gate/results.json").read_text())
    note("gate", before, status=status, results=results)


SCENARIOS = {"with_vms": with_vms, "without_vms": without_vms, "whole_gate": whole_gate}


def main(scenario):
    """Run a scenario while the user's own pings go on, and then note how many got through."""
    set_up = SET_UP_USERS_NETWORK.format(image=container_image())
    subprocess.run(["sh", "-ec", set_up], check=True, stdout=sys.stderr)
    pings = {
        network: subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True)
        for network, command in PINGS.items()
    }
    SCENARIOS[scenario]()
    for ping in pings.values():
        ping.send_signal(signal.SIGINT)
    counts = {}
    for network, ping in pings.items():
        summary, _ = ping.communicate()
        counts[network] = re.findall(r"(\d+) (?:packets transmitted|received)", summary)
    print(json.dumps({"name": "pings", "counts": counts}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
