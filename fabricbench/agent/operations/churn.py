"""Ports, routes and neighbours that come and go, beside many that stay."""

from ipaddress import IPv4Address
from typing import ClassVar

from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.operations.on_switch import SwitchOperation
from fabricbench.topology import HOST, Port

_FAR = IPv4Address("100.96.0.0")


class PortChurn(SwitchOperation):
    turns = 2

    def run(self, turn: int) -> None:
        add_veth(self.fabric, Port(self.bridge, name := f"churn{turn}"), Port(HOST, f"guest{turn}"))
        self.vsctl("add-port", self.bridge, name)
        self.vsctl("del-port", self.bridge, name)
        host = self.switch.namespace
        host.netlink.link("del", index=host.index(name))
        self.catch_up()


class TunnelChurn(SwitchOperation):
    """Hosts join the cluster, and leave it."""

    def run(self, turn: int) -> None:
        added, removed = list[str](), list[str]()
        for number in range(self.sized(50)):
            name, options = f"host{number}", f"options:remote_ip={_FAR + number}"
            added += ["--", "add-port", self.bridge, name]
            added += ["--", "set", "interface", name, "type=vxlan", options]
            removed += ["--", "del-port", name]
        self.vsctl(*added)
        self.vsctl(*removed)


class RouteChange(SwitchOperation):
    """Beside only the routes that the fabric has, so that nothing hides their cost."""

    turns = 2
    routing_table: ClassVar[int] = 254

    def run(self, turn: int) -> None:
        route = {"dst": f"{_FAR - 1}/32", "table": self.routing_table, "oif": 1}
        for command in ("add", "del"):
            self.switch.namespace.netlink.route(command, **route)
            self.catch_up()


class RouteChurn(RouteChange):
    staying: ClassVar[int] = 2000

    def prepare(self) -> None:
        self._routes("add", range(self.sized(self.staying)))

    def undo(self) -> None:
        self._routes("del", range(self.sized(self.staying)))

    def _routes(self, command: str, numbers: range) -> None:
        lines = (
            f"route {command} {_FAR + n}/32 dev lo table {self.routing_table}" for n in numbers
        )
        with self.switch.paused():  # or it would read them all again, time after time
            self.command("ip", "-batch", self.file_of(lines))
        self.catch_up()


class VrfRouteChurn(RouteChurn):
    """In a table that the switch has no use for, as a routing daemon fills it."""

    turns, routing_table, staying = 1, 100, 20_000


class NeighbourChurn(SwitchOperation):
    """They are permanent, so that they take no room in the machine's own table."""

    turns = 4

    def prepare(self) -> None:
        self._change("add", range(self.sized(2000)))

    def run(self, turn: int) -> None:
        for command in ("add", "del"):
            self._change(command, range(10_000, 10_000 + self.sized(500)))
            self.catch_up()

    def undo(self) -> None:
        self._change("del", range(self.sized(2000)))

    def _change(self, command: str, numbers: range) -> None:
        entry = "dev tenant-out lladdr 02:cc:00:00:00:01 nud permanent"
        lines = (f"neighbour {command} {_FAR + n} {entry}" for n in numbers)
        self.command("ip", "-batch", self.file_of(lines), is_measured=self._is_prepared)
