"""A private OVN: both databases, ovn-northd, and an ovn-controller beside each chassis' OVS."""

import re
from contextlib import ExitStack
from ipaddress import IPv4Address
from itertools import count, permutations
from pathlib import Path

from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.ovn_northbound import Northbound, router_mac, subnet_of
from fabricbench.agent.drivers.ovs_client import Database, PortRow, control
from fabricbench.agent.drivers.ovs_daemons import ping_tunnel_peer, wait_for_database
from fabricbench.agent.drivers.veth import add_veth
from fabricbench.agent.fabric import LiveFabric, SparePort
from fabricbench.agent.process import Process
from fabricbench.host.ovn_installation import LIBRARIES, find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.prefix import require_running_from
from fabricbench.topology import HOST, OvnBridge, OvnCentral, OvnPort, Port
from fabricbench.topology.ovn import logical_name

_RUN = Path("/run/ovn")
_ROWS_PER_TIMEOUT = 500
_QUIETLY = ("--pidfile", "-vsyslog:off", "-vconsole:warn")


class OvnDriver(Driver):
    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        self._ovn, self._ovs = find_ovn(fabric.target.ovn), find_ovs(fabric.target.ovs)
        self._central = self.topology.every(OvnCentral)[0]
        self._bridges = {each.name: each for each in self.topology.every(OvnBridge)}
        self._ports = self.topology.every(OvnPort)
        self._bound = {each.iface_id for each in self._ports}
        rows = len(self._central.acls) + len(self._central.services)
        self._timeout = fabric.timeout * (1 + rows / _ROWS_PER_TIMEOUT)
        self._controllers: dict[str, Process] = {}
        self._spares = count(1)

    def create_nodes(self) -> None:
        _RUN.mkdir()
        servers = [self._serve(name, schema) for name, schema in self._ovn.schemas.items()]
        for name, server in zip(self._ovn.schemas, servers, strict=True):
            wait_for_database(server, _socket(name), self._timeout)
        if not self._central.database:
            with self._northbound(servers[0], for_ports=False) as northbound:
                northbound.create(self._central, [each.a for each in self._ports])
        databases = [f"--ovn{name}-db=unix:{_socket(name)}" for name in self._ovn.schemas]
        self._northd = self._start(HOST, _RUN, self._ovn.northd, *databases)
        # For ovn-nbctl, ovn-sbctl and ovn-appctl in a tune script.
        self.fabric.environments[HOST] |= {"OVN_RUNDIR": str(_RUN)} | {
            f"OVN_{name.upper()}_DB": f"unix:{_socket(name)}" for name in self._ovn.schemas
        }

    def configure(self) -> None:
        # ovn-controller 23.03 crashes on a southbound database that is still empty.
        with self._northbound(self._northd) as northbound:
            northbound.wait_for_northd()
        for bridge in self._bridges.values():
            with self._database(bridge, self._northd) as database:
                database.add_external_ids(self._settings_of(bridge))
            (run := _RUN / bridge.namespace).mkdir()
            self._start_controller(bridge)
            self.fabric.environments[bridge.namespace]["OVN_RUNDIR"] = str(run)
        if not self._central.database:
            self.fabric.make_spare_port = self._spare_port

    def start(self) -> None:
        with self._northbound(self._northd) as northbound:
            northbound.wait_for_every_chassis(self._controllers.values(), self._bound)
        for here, there in permutations(self._bridges.values(), 2):
            ping_tunnel_peer(
                self.fabric.namespaces[here.namespace], there.underlay, self.fabric.timeout
            )

    def versions(self) -> dict[str, str]:
        for daemon in (self._northd, *self._controllers.values()):
            require_running_from(self.fabric.target.ovn, daemon.pid, LIBRARIES)
        asked = self.fabric.host.spawn([self._ovn.northd, "--version"], self._ovn.environment)
        version = re.search(r"\d\S*", asked.finish(self.fabric.timeout))
        return {"ovn": version[0] if version else "unknown"}

    def restart_controllers(self) -> None:
        """As for an upgrade: each leaves its chassis and its flows in place."""
        for name, controller in self._controllers.items():
            self.fabric.daemons.remove(controller)
            path = _RUN / self._bridges[name].namespace / f"ovn-controller.{controller.pid}.ctl"
            control(path, ["exit", "--restart"], self._timeout, controller)
            controller.finish(self._timeout)
            self._start_controller(self._bridges[name])

    def _start_controller(self, bridge: OvnBridge) -> None:
        argv = self._ovn.controller, f"unix:{self._socket_of(bridge)}"
        self._controllers[bridge.name] = self._start(
            bridge.namespace, _RUN / bridge.namespace, *argv
        )
        self.fabric.controllers[:] = self._controllers.values()

    def _serve(self, name: str, schema: Path) -> Process:
        file, host = _RUN / f"{name}.db", self.fabric.host
        environment = self._ovs.environment | {"OVS_RUNDIR": str(_RUN)}
        if is_given := name == "nb" and self._central.database:
            file.write_text(self._central.database)
        command = "convert" if is_given else "create"
        host.spawn([self._ovs.tool, command, file, schema], environment).finish(self._timeout)
        remote = f"--remote=punix:{_socket(name)}"
        server = host.spawn([self._ovs.server, file, remote, *_QUIETLY[1:]], environment)
        self.fabric.daemons.append(server)
        return server

    def _start(self, namespace: str, run: Path, *argv: str | Path) -> Process:
        folders = dict.fromkeys(("OVN_RUNDIR", "OVN_LOGDIR", "OVN_SYSCONFDIR"), str(run))
        switch = {"OVS_RUNDIR": self.fabric.environments[namespace].get("OVS_RUNDIR", str(run))}
        environment = self._ovn.environment | folders | switch
        daemon = self.fabric.namespaces[namespace].spawn([*argv, *_QUIETLY], environment)
        self.fabric.daemons.append(daemon)
        return daemon

    def _settings_of(self, bridge: OvnBridge) -> dict[str, str]:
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

    def _northbound(self, daemon: Process, for_ports: bool = True) -> Northbound:
        schema, ipv6 = self._ovn.schemas["nb"], self.fabric.target.ipv6
        return Northbound(
            _socket("nb"), schema, self._timeout, daemon, ipv6=ipv6, for_ports=for_ports
        )

    def _database(self, bridge: OvnBridge, daemon: Process) -> Database:
        return Database(self._socket_of(bridge), self._ovs.schema, self._timeout, daemon)

    def _socket_of(self, bridge: OvnBridge) -> Path:
        return Path(self.fabric.environments[bridge.namespace]["OVS_RUNDIR"], "db.sock")

    def _spare_port(self) -> SparePort:
        """On the sender's chassis and logical switch."""
        beside = next(each for each in self._ports if each.a.node == self.topology.sender)
        bridge, subnet = self._bridges[beside.b.node], subnet_of(beside.a)
        name = f"spare{(number := next(self._spares))}"
        address = subnet[-1 - number]
        mac = f"02:fe:{address.packed.hex(':')}"
        port = Port(name, "eth0", f"{address}/{subnet.prefixlen}", mac, beside.a.mtu)
        namespace = self.fabric.add_namespace(name)
        add_veth(self.fabric, port, Port(bridge.name, name, mtu=beside.b.mtu))
        # A first ARP request that is lost would be sent again only after a second.
        known = {IPv4Address(str(k.a.address).partition("/")[0]): k.a.mac for k in self._ports}
        for neighbour, its_mac in ({subnet[1]: router_mac(subnet)} | known).items():
            entry = {"dst": str(neighbour), "lladdr": its_mac}
            namespace.netlink.neigh(
                "add", ifindex=namespace.index("eth0"), state=NUD_PERMANENT, **entry
            )
        namespace.netlink.route("add", dst="default", gateway=str(subnet[1]))
        clients, controller = ExitStack(), self._controllers[bridge.name]
        northbound = clients.enter_context(self._northbound(controller))
        database = clients.enter_context(self._database(bridge, controller))

        def add() -> None:
            with clients:
                northbound.add_port(port)
                row = PortRow(name, external_ids={"iface-id": logical_name(port)})
                database.add_port(bridge.name, row, wait=False)

        return SparePort(namespace, add)


def _socket(database: str) -> Path:
    return _RUN / f"ovn{database}_db.sock"
