"""This is Mininet's side of build_time.py. It does one round for each line of input.

It runs in new namespaces. Its daemons are started beforehand, and are not timed.
"""

import subprocess
import sys
from itertools import pairwise

from mininet.net import Mininet
from mininet.node import OVSBridge

_DAEMONS = """
    mount -t tmpfs run /run && mount -t sysfs sys /sys && mkdir /run/openvswitch
    cd /run/openvswitch && ovsdb-tool create conf.db
    ovsdb-server conf.db --remote=punix:db.sock --detach --no-chdir --pidfile -vconsole:off
    ovs-vswitchd --detach --pidfile -vconsole:off
"""


def once(bridges: int, datapath: str) -> bool:
    """Build the chain, ping across it, tear it down, and return whether the ping was answered."""
    net = Mininet(switch=OVSBridge, controller=None)
    left, right = net.addHost("left"), net.addHost("right")
    names = [f"s{number}" for number in range(1, bridges + 1)]
    chain = [net.addSwitch(name, datapath=datapath, batch=True) for name in names]
    for near, far in pairwise([left, *chain, right]):
        net.addLink(near, far)
    net.start()
    _, _, status = left.pexec("ping", "-c1", "-w5", right.IP())
    net.stop()
    return not status


if __name__ == "__main__":
    subprocess.run(["sh", "-ec", _DAEMONS], check=True, stdout=subprocess.DEVNULL)
    Mininet.inited = True  # its set-up would raise the machine's own limits
    for _ in sys.stdin:
        is_user = sys.argv[2] == "userspace"
        passed = once(int(sys.argv[1]), "user" if is_user else "kernel")
        print("done" if passed else "failed", flush=True)
