import re

import pytest

from fabricbench.api import Driver, Metric, Probe, Reading
from fabricbench.topology import HOST, Link, Namespace, Port, Topology, Veth

pytest_plugins = ["fabricbench.plugin"]


class Macvlan(Link):
    """A macvlan device at `a`, on the interface at `b`."""

    def interfaces(self, namespace_of):
        return [(namespace_of(self.a), self.a.interface)]  # another link makes the parent


class MacvlanDriver(Driver):
    def create_links(self):
        for link in self.topology.every(Macvlan):
            inside, outside = map(self.fabric.namespace_of, (link.a, link.b))
            device = {"ifname": link.a.interface, "net_ns_fd": inside.descriptor}
            parent = outside.index(link.b.interface)
            outside.netlink.link("add", kind="macvlan", link=parent, **device)
            self.fabric.bring_up(link.a)


class PingFlood(Probe):
    """ping floods for whole seconds, so this probe cannot take short turns."""

    def peak(self, length):
        flood = ["ping", "-qf", f"-w{length.seconds}", self.route.receiver.address]
        output = self.route.sender.place.spawn(flood).finish(length.seconds + self.route.timeout)
        replies, milliseconds = re.search(r"(\d+) received.* time (\d+)ms", output).groups()
        return Reading({"pings": int(replies) / int(milliseconds)})


def pytest_fabricbench_register(registry):
    registry.add_driver(MacvlanDriver, Macvlan)
    registry.add_metric(Metric("pings", "kpings/s"), PingFlood)


@pytest.fixture
def pod(bench):
    """pod ──macvlan── uplink ──veth── server"""
    near, far = Port("pod", address="10.0.0.2/24"), Port("server", address="10.0.0.1/24")
    links = (Macvlan(near, Port(HOST, "uplink")), Veth(Port(HOST, "uplink"), far))
    nodes = (Namespace("pod"), Namespace("server"))
    return bench.fabric(Topology("macvlan", nodes, links, sender="pod", receiver="server"))
