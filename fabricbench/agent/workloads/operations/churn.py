"""Ports, routes and neighbours that come and go, beside many that stay.

No turn removes what it has itself added, or it would leave nothing to check.
"""

import re
from collections.abc import Collection
from ipaddress import IPv4Address
from typing import ClassVar

from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.namespace import MAIN_TABLE
from fabricbench.agent.operations.on_switch import SwitchOperation
from fabricbench.agent.operations.witnesses import netlink
from fabricbench.topology import HOST, Port

_FAR = IPv4Address("100.96.0.0")  # the first of many addresses that no traffic goes to
_NEIGHBOURS_ON = "tenant-out"


class _OfPorts(SwitchOperation):
    """One turn adds ports, and the next removes them."""

    def expect_ports(self, names: Collection[str], turn: int) -> None:
        """See that the switch has all of those ports after an even turn, and none after an odd."""
        # A port that the datapath has refused is in the database, but not in this listing.
        working = re.findall(r"^\s+(\S+) \d+/\d+:", self.switch.appctl("dpif/show"), re.MULTILINE)
        on_switch = len(set(names).intersection(working))
        self.expect("its ports on the switch", on_switch, 0 if turn % 2 else len(names))


class PortChurn(_OfPorts):
    """A guest's veth pair is made and plugged into the bridge, and is then removed again."""

    description = "adding and removing a port"
    turns = 4

    def run(self, turn: int) -> None:
        name = f"churn{turn // 2}"
        if turn % 2:
            self.vsctl("del-port", self.bridge, name)
            host = self.switch.namespace
            host.netlink.link("del", index=host.index(name))
            self.catch_up()
        else:
            add_veth(self.fabric, Port(self.bridge, name), Port(HOST, f"guest{turn // 2}"))
            self.vsctl("add-port", self.bridge, name)

    def check(self, turn: int) -> None:
        self.expect_ports([f"churn{turn // 2}"], turn)


class TunnelChurn(_OfPorts):
    """Fifty VXLAN ports are added and removed, as when hosts join a cluster and leave it."""

    description = "adding and removing tunnels"
    turns = 2

    def prepare(self) -> None:
        self._names = [f"host{number}" for number in range(self.sized(50))]

    def run(self, turn: int) -> None:
        commands = []
        for number, name in enumerate(self._names):
            if turn % 2:
                commands += ["--", "del-port", name]
            else:
                options = f"options:remote_ip={_FAR + number}"
                commands += ["--", "add-port", self.bridge, name]
                commands += ["--", "set", "interface", name, "type=vxlan", options]
        self.vsctl(*commands)

    def check(self, turn: int) -> None:
        self.expect_ports(self._names, turn)


class RouteChange(SwitchOperation):
    """Each turn adds a route, and removes the one that was added before it.

    The only other routes are the fabric's own, so nothing hides what those cost.
    """

    description = "changing a route"
    turns = 2
    routing_table: ClassVar[int] = MAIN_TABLE

    def prepare(self) -> None:
        self._routed_address = _FAR - 1
        self._change("add", self._routed_address)

    def run(self, turn: int) -> None:
        self._change("add", self._routed_address - 1)
        self._change("del", self._routed_address)
        self._routed_address -= 1

    def check(self, turn: int) -> None:
        old, new = _FAR - 1 - turn, _FAR - 2 - turn
        in_kernel = netlink.routes(self.switch.namespace, self.routing_table)
        if int(old) in in_kernel or int(new) not in in_kernel:
            raise self.not_done("the kernel's route has not changed")

        def has_followed() -> bool:
            in_switch = self.switch.appctl("ovs/route/show")
            return f" {new}/32 " in in_switch and f" {old}/32 " not in in_switch

        if self.routing_table == MAIN_TABLE:  # a switch need not read the others
            self.expect_soon(has_followed, "the switch has not followed the kernel's route")

    def close(self) -> None:
        self._change("del", self._routed_address)

    def _change(self, command: str, address: IPv4Address) -> None:
        """Add or delete the route to that address, and wait until the switch has heard of it."""
        # The switch keeps a route only if its device has an address in the next hop's subnet.
        next_hop = {"oif": 1, "gateway": "127.0.0.1"}
        route = {"dst": f"{address}/32", "table": self.routing_table, **next_hop}
        self.switch.namespace.netlink.route(command, **route)
        self.catch_up()


class RouteChurn(RouteChange):
    """One route changes, beside thousands that stay."""

    description = "changing a route among thousands"
    staying_routes: ClassVar[int] = 2000

    def prepare(self) -> None:
        with self.switch.paused():  # or it would read them all again, time after time
            self._change_staying("add")
        super().prepare()
        routes = netlink.routes(self.switch.namespace, self.routing_table)
        self.expect_at_least(
            "routes that it has prepared", len(routes), self.sized(self.staying_routes)
        )

    def close(self) -> None:
        with self.switch.paused():
            self._change_staying("del")
        super().close()

    def _change_staying(self, command: str) -> None:
        lines = (
            f"route {command} {_FAR + number}/32 dev lo table {self.routing_table}"
            for number in range(self.sized(self.staying_routes))
        )
        self.command("ip", "-batch", self.file_of(lines))


class VrfRouteChurn(RouteChurn):
    """The routes are in a table that the switch has no use for, as a routing daemon's are."""

    description = "changing a route beside a large VRF"
    turns = 1
    routing_table = 100
    staying_routes = 20_000


class NeighbourChurn(SwitchOperation):
    """Each turn adds 500 neighbours and removes the 500 before them, beside 2,000 that stay.

    They are permanent entries, which take no room in the machine's own neighbour table.
    """

    description = "adding and removing neighbours"
    turns = 4

    def prepare(self) -> None:
        self._staying = range(self.sized(2000))
        self._change("add", [*self._staying, *self._passing(0)])

    def run(self, turn: int) -> None:
        for command, numbers in (("add", self._passing(turn + 1)), ("del", self._passing(turn))):
            self._change(command, numbers)
            self.catch_up()

    def check(self, turn: int) -> None:
        wanted = {*self._staying, *self._passing(turn + 1)}
        self.expect("neighbours that are missing or left over", len(self._present() ^ wanted), 0)

    def close(self) -> None:
        self._change("del", self._present())

    def _passing(self, generation: int) -> range:
        """Return the numbers of the neighbours that one turn adds and the next removes."""
        first = 10_000 + 1000 * generation
        return range(first, first + self.sized(500))

    def _present(self) -> set[int]:
        """Return the numbers of the neighbours that the kernel has."""
        addresses = netlink.neighbours(self.fabric.host, _NEIGHBOURS_ON)
        return {address - int(_FAR) for address in addresses}

    def _change(self, command: str, numbers: Collection[int]) -> None:
        entry = f"dev {_NEIGHBOURS_ON} lladdr 02:cc:00:00:00:01 nud permanent"
        lines = (f"neighbour {command} {_FAR + number} {entry}" for number in numbers)
        self.command("ip", "-batch", self.file_of(lines), is_measured=self._is_prepared)


WORKLOADS = [
    PortChurn.declare("port_churn", area="churn", order=3010),
    TunnelChurn.declare("tunnel_churn", area="churn", order=3020),
    RouteChange.declare("route_change", area="churn", order=3030),
    RouteChurn.declare("route_churn", area="churn", order=3040),
    VrfRouteChurn.declare("vrf_route_churn", area="churn", order=3050),
    NeighbourChurn.declare("neighbour_churn", area="churn", order=3060),
]
