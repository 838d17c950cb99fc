"""A private OVN: both databases, ovn-northd, and an ovn-controller beside each chassis' OVS."""

import re
from contextlib import ExitStack
from ipaddress import IPv4Network
from itertools import count, permutations
from pathlib import Path

from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.ovn_northbound import Northbound, router_mac, subnet_of
from fabricbench.agent.drivers.ovs_client import Database, PortRow, call_daemon
from fabricbench.agent.drivers.ovs_daemons import ping_tunnel_peer, wait_for_database
from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.fabric import LiveFabric, SparePort
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.process import Process
from fabricbench.host.ovn_installation import LIBRARIES, find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.prefix import require_running_from
from fabricbench.topology import HOST, OvnBridge, OvnCentral, OvnPort, Port
from fabricbench.topology.ovn import logical_name

_RUN = Path("/run/ovn")
_ROWS_PER_TIMEOUT = 500
_LOG_OPTIONS = ("-vsyslog:off", "-vconsole:warn")


class OvnDriver(Driver):
    """Starts OVN's daemons, and writes the topology's logical network into its database."""

    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        self._ovn = find_ovn(fabric.target.ovn)
        self._ovs = find_ovs(fabric.target.ovs)
        self._central = self.topology.every(OvnCentral)[0]
        self._bridges = {bridge.name: bridge for bridge in self.topology.every(OvnBridge)}
        self._links = self.topology.every(OvnPort)
        rows = len(self._central.acls) + len(self._central.services)
        self._timeout = fabric.timeout * (1 + rows / _ROWS_PER_TIMEOUT)
        self._controllers: dict[str, Process] = {}
        """The ovn-controller of each chassis, by the name of its bridge."""
        self._spare_numbers = count(1)

    def create_nodes(self) -> None:
        """Start both databases and ovn-northd. Fill the northbound one unless it was given."""
        _RUN.mkdir()
        servers = {
            name: self._start_database(name, schema) for name, schema in self._ovn.schemas.items()
        }
        for name, server in servers.items():
            wait_for_database(server, _socket(name), self._timeout)
        if not self._central.database:
            with self._northbound(servers["nb"], ports_only=False) as northbound:
                northbound.create(self._central, [link.a for link in self._links])
        options = [f"--ovn{name}-db=unix:{_socket(name)}" for name in servers]
        self._northd = self._start_daemon(HOST, _RUN, self._ovn.northd, *options)
        # A tune script's ovn-nbctl, ovn-sbctl and ovn-appctl need these variables.
        environment = self.fabric.environments[HOST]
        environment["OVN_RUNDIR"] = str(_RUN)
        for name in servers:
            environment[f"OVN_{name.upper()}_DB"] = f"unix:{_socket(name)}"

    def configure(self) -> None:
        """Make each bridge's namespace a chassis, with an ovn-controller of its own."""
        # ovn-controller 23.03 crashes on a southbound database that is still empty.
        with self._northbound(self._northd) as northbound:
            northbound.wait_for_northd()
        for bridge in self._bridges.values():
            with self._switch_database(bridge, self._northd) as database:
                database.add_external_ids(self._chassis_settings(bridge))
            folder = _RUN / bridge.namespace
            folder.mkdir()
            self._start_controller(bridge)
            self.fabric.environments[bridge.namespace]["OVN_RUNDIR"] = str(folder)
        if not self._central.database:
            self.fabric.make_spare_port = self._spare_port

    def start(self) -> None:
        """Wait until every chassis has its flows, and let each learn its tunnels' peers."""
        bound_ports = {link.iface_id for link in self._links}
        with self._northbound(self._northd) as northbound:
            northbound.wait_for_every_chassis(self._controllers.values(), bound_ports)
        for bridge, peer in permutations(self._bridges.values(), 2):
            namespace = self.fabric.namespaces[bridge.namespace]
            ping_tunnel_peer(namespace, peer.underlay, self.fabric.timeout)

    def versions(self) -> dict[str, str]:
        for daemon in (self._northd, *self._controllers.values()):
            require_running_from(self.fabric.target.ovn, daemon.pid, LIBRARIES)
        northd = self.fabric.host.spawn([self._ovn.northd, "--version"], self._ovn.environment)
        version = re.search(r"\d\S*", northd.finish(self.fabric.timeout))
        return {"ovn": version[0] if version else "unknown"}

    def restart_controllers(self) -> None:
        """Restart each ovn-controller as an upgrade would, leaving its chassis and its flows."""
        for name, controller in self._controllers.items():
            self.fabric.daemons.remove(controller)
            path = _RUN / self._bridges[name].namespace / f"ovn-controller.{controller.pid}.ctl"
            call_daemon(path, ["exit", "--restart"], self._timeout, controller)
            controller.finish(self._timeout)
            self._start_controller(self._bridges[name])

    def _start_controller(self, bridge: OvnBridge) -> None:
        self._controllers[bridge.name] = self._start_daemon(
            bridge.namespace,
            _RUN / bridge.namespace,
            self._ovn.controller,
            f"unix:{self._switch_socket(bridge)}",
        )
        self.fabric.controllers[:] = self._controllers.values()

    def _start_database(self, name: str, schema: Path) -> Process:
        """Make the database `nb` or `sb`, and start an ovsdb-server for it.

        A northbound database that the topology brings is converted to this OVN's schema.
        """
        host = self.fabric.host
        file = _RUN / f"{name}.db"
        environment = self._ovs.environment | {"OVS_RUNDIR": str(_RUN)}
        command = "create"
        if name == "nb" and self._central.database:
            file.write_text(self._central.database)
            command = "convert"
        host.spawn([self._ovs.tool, command, file, schema], environment).finish(self._timeout)
        remote = f"--remote=punix:{_socket(name)}"
        server = host.spawn([self._ovs.server, file, remote, *_LOG_OPTIONS], environment)
        self.fabric.daemons.append(server)
        return server

    def _start_daemon(self, namespace: str, folder: Path, *argv: str | Path) -> Process:
        """Start one of OVN's daemons with its files in `folder`, and have the fabric watch it."""
        environment = dict(self._ovn.environment)
        for variable in ("OVN_RUNDIR", "OVN_LOGDIR", "OVN_SYSCONFDIR"):
            environment[variable] = str(folder)
        environment["OVS_RUNDIR"] = self.fabric.environments[namespace].get(
            "OVS_RUNDIR", str(folder)
        )
        daemon = self.fabric.namespaces[namespace].spawn(
            [*argv, "--pidfile", *_LOG_OPTIONS], environment
        )
        self.fabric.daemons.append(daemon)
        return daemon

    def _chassis_settings(self, bridge: OvnBridge) -> dict[str, str]:
        """Return the external ids from which ovn-controller reads its configuration."""
        is_userspace = self.fabric.target.datapath == "userspace"
        return {
            "system-id": bridge.namespace,
            "hostname": bridge.namespace,
            "ovn-remote": f"unix:{_socket('sb')}",
            "ovn-encap-type": "geneve",
            "ovn-encap-ip": bridge.underlay,
            "ovn-bridge": bridge.name,
            "ovn-bridge-datapath-type": "netdev" if is_userspace else "system",
        }

    def _northbound(self, daemon: Process, ports_only: bool = True) -> Northbound:
        """Return a client of the northbound database, which gives up if `daemon` dies."""
        return Northbound(
            _socket("nb"),
            self._ovn.schemas["nb"],
            self._timeout,
            daemon,
            ipv6=self.fabric.target.ipv6,
            ports_only=ports_only,
        )

    def _switch_database(self, bridge: OvnBridge, daemon: Process) -> Database:
        """Return a client of a chassis' OVS database, which gives up if `daemon` dies."""
        return Database(self._switch_socket(bridge), self._ovs.schema, self._timeout, daemon)

    def _switch_socket(self, bridge: OvnBridge) -> Path:
        return Path(self.fabric.environments[bridge.namespace]["OVS_RUNDIR"], "db.sock")

    def _spare_port(self) -> SparePort:
        """Make a namespace beside the sender, on the same chassis and in the same subnet.

        Neither OVN nor OVS knows of its port until the returned `add` is called.
        """
        sender = next(link for link in self._links if link.a.node == self.topology.sender)
        bridge = self._bridges[sender.b.node]
        subnet = subnet_of(sender.a)
        number = next(self._spare_numbers)
        name = f"spare{number}"
        address = subnet[-1 - number]  # Count down from the broadcast address.
        mac = f"02:fe:{address.packed.hex(':')}"
        port = Port(name, "eth0", f"{address}/{subnet.prefixlen}", mac, sender.a.mtu)
        namespace = self.fabric.add_namespace(name)
        add_veth(self.fabric, port, Port(bridge.name, name, mtu=sender.b.mtu))
        self._add_neighbours_and_route(namespace, subnet)
        # Connect now, so that `add` does nothing but the two changes.
        clients = ExitStack()
        controller = self._controllers[bridge.name]
        northbound = clients.enter_context(self._northbound(controller))
        database = clients.enter_context(self._switch_database(bridge, controller))

        def add() -> None:
            with clients:
                northbound.add_port(port)
                row = PortRow(name, external_ids={"iface-id": logical_name(port)})
                database.add_port(bridge.name, row, wait=False)

        return SparePort(namespace, add)

    def _add_neighbours_and_route(self, namespace: NetworkNamespace, subnet: IPv4Network) -> None:
        """Give a spare port the MACs of the router and of all other ports, and a default route.

        Without them, a first ARP request that is lost would be sent again only after a second.
        """
        gateway = str(subnet[1])
        macs: dict[str, str | None] = {gateway: router_mac(subnet)}
        for link in self._links:
            macs[str(link.a.address).partition("/")[0]] = link.a.mac
        index = namespace.index("eth0")
        for address, mac in macs.items():
            namespace.netlink.neigh(
                "add", ifindex=index, state=NUD_PERMANENT, dst=address, lladdr=mac
            )
        namespace.netlink.route("add", dst="default", gateway=gateway)


def _socket(database: str) -> Path:
    """Return the socket of the database `nb` or `sb`."""
    return _RUN / f"ovn{database}_db.sock"
