"""On the emulated machine: set up what a user has, run fabricbench, and note the state."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from fabricbench.target.images.containers import container_image

USERS_OWN = """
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
# Each is killed once it has this running, or open.
KILLED = {
    "docker_network": "containerd-shim",
    "vm_wiring": "/dev/vhost-net",
    "ovn_network": "ovn-controller",
}


def sh(script):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout


def state():
    return {
        f"{name}: {line}"
        for name, script in STATE.items()
        for line in sh(script).splitlines()
        if not MOVES_BY_ITSELF.match(line)
    }


def differences(before):
    """A module that a run loads stays, and so do its own sysctls."""
    known = {line.partition(" = ")[0] for line in before}
    for _ in range(5):
        changed = sorted(
            line
            for line in state() ^ before
            if not line.startswith("sysctls") or line.partition(" = ")[0] in known
        )
        if not changed:
            break
        time.sleep(3)
    return changed


def start(name, arguments, command=("run", "--profile=smoke")):
    release = sh("uname -r").strip()
    argv = [sys.executable, "-m", "fabricbench", *command, f"--results=/mnt/{name}"]
    with Path(f"/mnt/{name}.log").open("w") as log:
        return subprocess.Popen(
            [*argv, *(k.format(release=release) for k in arguments)], stdout=log, stderr=log
        )


def note(name, before, **more):
    print(json.dumps({"name": name, "changed": differences(before), **more}), flush=True)


def run(name, arguments, before):
    status = start(name, arguments).wait()
    stored = Path("/mnt", name, "results.json")
    results = (
        json.loads(stored.read_text()) if stored.exists() else {"tests": [], "environment": {}}
    )
    outcomes = list(dict.fromkeys(each["outcome"] for each in results["tests"]))
    note(
        name, before, status=status, outcomes=outcomes, facts=results["environment"].get("subject")
    )


def kill(name, before):
    def signs():
        return sh("ls -l /proc/[0-9]*/exe /proc/[0-9]*/fd").count(KILLED[name])

    users_own, process = signs(), start(f"killed {name}", EXPERIMENTS[name])
    while signs() <= users_own and process.poll() is None:
        time.sleep(1)
    process.kill()
    note(f"killed {name}", before, status=process.wait())


def run_and_kill(names, before):
    for name in names:
        if name in KILLED:
            kill(name, before)
        run(name, EXPERIMENTS[name], before)


def with_vms():
    filter_bridges()
    before = state()
    run_and_kill(ON_KVM, before)


def without_vms():
    before = state()
    run("docker without br_netfilter", DOCKER, before)
    run("neutron without br_netfilter", NEUTRON, before)
    filter_bridges()
    before = state()
    run_and_kill([each for each in EXPERIMENTS if each not in ON_KVM], before)
    Path("test_vlans.py").write_text(VLANS)
    run("vlans", ["test_vlans.py"], before)
    sh("sed -i '/linux.unshare(linux.NEW_CGROUP)/d' fabricbench/host/cgroups.py")
    run("without the cgroup namespace", DOCKER, before)


def whole_gate():
    before = state()
    status = start("gate", ["--against=self", "-v"], command=["gate"]).wait()
    note(
        "gate",
        before,
        status=status,
        results=json.loads(Path("/mnt/gate/results.json").read_text()),
    )


def filter_bridges():
    sh("iptables -I FORWARD -i br0 -j ACCEPT; modprobe br_netfilter")


if __name__ == "__main__":
    subprocess.run(
        ["sh", "-ec", USERS_OWN.format(image=container_image())], check=True, stdout=sys.stderr
    )
    pings = {
        k: subprocess.Popen(v.split(), stdout=subprocess.PIPE, text=True) for k, v in PINGS.items()
    }
    globals()[sys.argv[1]]()
    for ping in pings.values():
        ping.send_signal(2)
    counts = {
        k: re.findall(r"(\d+) (?:packets t|received)", v.communicate()[0]) for k, v in pings.items()
    }
    print(json.dumps({"name": "pings", "counts": counts}), flush=True)
