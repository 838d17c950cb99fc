"""OVS bridges and their ports, on a private Open vSwitch in each namespace that has any."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers import ovs_paths, ovs_state
from fabricbench.agent.drivers.ovs_client import BridgeRow, PortRow
from fabricbench.agent.drivers.ovs_daemons import OpenVSwitch, ping_tunnel_peer
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.place import Endpoint
from fabricbench.errors import MissingPrerequisite
from fabricbench.host.facts import has_kernel_datapath, require_tun
from fabricbench.model.evidence import BridgeHits, CounterName, Fill, Setting
from fabricbench.topology import (
    InternalPort,
    Link,
    OvnBridge,
    OvnPort,
    OvnTunnel,
    OvsBridge,
    Patch,
    Port,
    Tap,
    Vxlan,
)

_MANY_LINKS = 100
_MOST_CORES = 4


class OvsDriver(Driver):
    """Builds each `OvsBridge`, with its ports, tunnels and rules."""

    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        self._userspace = fabric.target.datapath == "userspace"
        self._bridges = self.topology.every(OvsBridge)
        self._tunnels: list[Link] = [*self.topology.every(Vxlan), *self.topology.every(OvnTunnel)]
        self.switches: dict[str, OpenVSwitch] = {}
        """The running Open vSwitch of each namespace that has bridges."""

    def create_nodes(self) -> None:
        """Start the daemons now, so that they start up while the links are being made.

        With many links they start later, in `attach`: ovs-vswitchd lists all of its namespace's
        devices each time that one appears.
        """
        if len(self.topology.links) < _MANY_LINKS:
            self._start_switches()

    def attach(self) -> None:
        self._start_switches()
        if self._userspace:
            self._limit_arp_replies_at_tunnels()
        for namespace, switch in self.switches.items():
            self._add_bridges(switch, self._bridges_in(namespace))
        for bridge in self._bridges:
            self.switches[bridge.namespace].configure(bridge.commands)
        for bridge in self._bridges:
            self.switches[bridge.namespace].add_rules(bridge)
        for internal in self.topology.every(InternalPort):
            self._move_to_its_namespace(internal)

    def configure(self) -> None:
        for internal in self.topology.every(InternalPort):
            self.fabric.bring_up(internal.b)
        self.fabric.bring_up_own_ports(self._bridges)

    def start(self) -> None:
        if not self._userspace:
            return
        for tunnel in self.topology.every(Vxlan):
            for port, peer in ((tunnel.a, tunnel.b_underlay), (tunnel.b, tunnel.a_underlay)):
                ping_tunnel_peer(self.fabric.namespace_of(port), peer, self.fabric.timeout)

    def dismantle(self) -> None:
        for switch in self.switches.values():
            switch.remove()

    def versions(self) -> dict[str, str]:
        first_switch = next(iter(self.switches.values()))
        return {"ovs": first_switch.version()}

    def configuration(self) -> Iterator[Setting]:
        for switch in self.switches.values():
            yield from ovs_state.switch_settings(switch)
        for bridge in self._bridges:
            switch = self.switches[bridge.namespace]
            yield from ovs_state.bridge_settings(switch, bridge.name, isinstance(bridge, OvnBridge))

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        if self._traffic_crosses_vxlan() and self._userspace and self.topology.offloads:
            yield (
                "the userspace datapath cannot tunnel an offloaded segment: give the Topology "
                "offloads=False, or use the kernel datapath"
            )
        namespaces_with_rules = dict.fromkeys(
            bridge.namespace for bridge in self._bridges if bridge.has_own_flows
        )
        yield from ovs_paths.last_trace(self.switches[name] for name in namespaces_with_rules)

    def rules_hit(self) -> Iterator[BridgeHits]:
        self._ask_all("revalidator/purge")  # This adds the datapath's counts to the rules' own.
        for bridge in self._bridges:
            if bridge.has_own_flows:
                yield ovs_paths.hits(self.switches[bridge.namespace], bridge)

    def list_rules(self) -> Iterator[str]:
        for bridge in self._bridges:
            yield self.switches[bridge.namespace].ofctl("dump-flows", bridge.name, "--no-stats")

    def statistics(self) -> dict[CounterName, int]:
        totals: dict[CounterName, int] = {}
        for switch in self.switches.values():
            totals.update(ovs_state.coverage(switch))
        return totals

    def fills(self) -> dict[CounterName, Fill]:
        fills: dict[CounterName, Fill] = {}
        for switch in self.switches.values():
            fills.update(ovs_state.fills(switch, self._userspace))
        return fills

    def counters(self) -> dict[str, float]:
        # Unlike the datapath's misses, this also counts packets of slow-path flows.
        upcalls = self._ask_all("coverage/read-counter", "xlate_actions")
        lost = sum(switch.datapath_count("lost") for switch in self.switches.values())
        return {"upcalls": sum(map(int, upcalls)), "lost_upcalls": lost}

    def make_cold(self) -> None:
        self._ask_all("fdb/flush")
        self._ask_all("revalidator/purge")

    def cache_misses(self) -> int:
        return sum(switch.datapath_count("missed") for switch in self.switches.values())

    def inventory(self, namespace: str) -> dict[str, int]:
        if namespace not in self.switches:
            return {}
        switch = self.switches[namespace]
        ports = re.findall(r"^ {4}\S+ \d+/", switch.appctl("dpif/show"), re.MULTILINE)
        flows = sum(len(switch.flows(bridge.name)) for bridge in self._bridges_in(namespace))
        return {"flows": flows, "ports": len(ports)}

    def _bridges_in(self, namespace: str) -> list[OvsBridge]:
        return [bridge for bridge in self._bridges if bridge.namespace == namespace]

    def _start_switches(self) -> None:
        """Start an Open vSwitch in each namespace that has bridges, unless it has one already."""
        for bridge in self._bridges:
            if bridge.namespace not in self.switches:
                self._require_datapath()
                self.switches[bridge.namespace] = OpenVSwitch(self.fabric, bridge.namespace)

    def _limit_arp_replies_at_tunnels(self) -> None:
        """Have each tunnel's namespaces answer ARP only on the interface that has the address.

        Linux sees the frames of the userspace datapath's ports too, and would answer from each.
        """
        for tunnel in self._tunnels:
            for port in (tunnel.a, tunnel.b):
                self.fabric.namespace_of(port).set_sysctl("ipv4/conf/all/arp_ignore", "1")

    def _move_to_its_namespace(self, internal: InternalPort) -> None:
        """Move an internal port's interface from beside its bridge to the node that uses it."""
        bridge_namespace = self.fabric.namespace_of(internal.a)
        node_namespace = self.fabric.namespace_of(internal.b)
        if bridge_namespace is not node_namespace:
            index = bridge_namespace.index(internal.a.interface)
            bridge_namespace.netlink.link("set", index=index, net_ns_fd=node_namespace.descriptor)

    def _traffic_crosses_vxlan(self) -> bool:
        """Say whether there are VXLAN tunnels, and measured traffic can reach all their ends."""
        ends = []
        for tunnel in self.topology.every(Vxlan):
            ends += [self.fabric.namespace_of(tunnel.a), self.fabric.namespace_of(tunnel.b)]
        return bool(ends) and all(namespace in self.fabric.namespaces_in_use for namespace in ends)

    def _ask_all(self, *command: str) -> list[str]:
        """Send every switch a command of `ovs-appctl`, and return the answers."""
        return [switch.appctl(*command) for switch in self.switches.values()]

    def _require_datapath(self) -> None:
        if self._userspace:
            require_tun()
        elif not has_kernel_datapath():
            raise MissingPrerequisite(
                "this kernel has no openvswitch module: install it, boot one that has "
                "with --kernel, or use --datapath=userspace"
            )

    def _add_bridges(self, switch: OpenVSwitch, bridges: list[OvsBridge]) -> None:
        """Add bridges and all their ports to a switch's database.

        The userspace datapath polls ports in an order that depends on when each was added. Whether
        it comes to the sender's or the receiver's first is worth 20% of a single-core flow. So the
        endpoints' ports are added last, one by one, which gives compared fabrics the same order.
        """
        ports: dict[str, list[PortRow]] = {bridge.name: [] for bridge in bridges}
        endpoint_ports = []
        for port, peer, row in self._link_ends():
            if port.node not in ports:
                continue
            if self._userspace and peer.node in self.topology.endpoints:
                endpoint_ports.append((port.node, row))
            else:
                ports[port.node].append(row)
        bridge_rows = []
        for bridge in bridges:
            rows = _with_bonds(bridge, ports[bridge.name]) + _idle_tunnels(bridge)
            bridge_rows.append(
                BridgeRow(bridge.name, bridge.has_own_flows, self._mtu_of(bridge), rows)
            )
        other_config = self._thread_counts()
        if self._userspace and self.topology.offloads:
            # Without this, the userspace datapath forwards offloaded segments with no checksum.
            other_config["userspace-tso-enable"] = "true"
        datapath_type = "netdev" if self._userspace else "system"
        with switch.database() as database:
            database.add_bridges(bridge_rows, datapath_type, other_config)
            for bridge_name, row in endpoint_ports:
                database.add_port(bridge_name, row)

    def _thread_counts(self) -> dict[str, str]:
        """Return settings that hold ovs-vswitchd to the threads it would choose on four cores.

        A larger machine's dozens of threads would all wake on a single-core flow's core. And
        unless it is told, ovs-vswitchd chooses anew once it is pinned.
        """
        cores = len(os.sched_getaffinity(0))
        most_cores_left_alone = 2 if self._userspace else _MOST_CORES
        if cores <= most_cores_left_alone:
            return {}
        threads = min(cores, _MOST_CORES)
        revalidators = threads // 4 + 1
        settings = {"n-revalidator-threads": str(revalidators)}
        if self._userspace:
            settings["n-handler-threads"] = str(threads - revalidators)
        return settings

    def _mtu_of(self, bridge: OvsBridge) -> int | None:
        """Return the MTU for a bridge's own port: the least that the topology gives its ports.

        Left to itself, that port does not rise to the MTU of the others.
        """
        mtus = [port.mtu for port in self.topology.ports if port.node == bridge.name and port.mtu]
        return min(mtus, default=None)

    def _link_ends(self) -> Iterator[tuple[Port, Port, PortRow]]:
        """Yield each end of each link, with the other end and the row that would put it in OVS."""
        for link in self.topology.links:
            if isinstance(link, Tap | OvnTunnel):  # libvirt and OVN add these ports themselves.
                continue
            for port, peer in ((link.a, link.b), (link.b, link.a)):
                yield port, peer, replace(_port_row(link, port, peer), number=port.number)


def _with_bonds(bridge: OvsBridge, rows: list[PortRow]) -> list[PortRow]:
    """Replace the rows of each bond's members with one row for the bond."""
    for bond in bridge.bonds:
        members = tuple(row for row in rows if row.name in bond.interfaces)
        rows = [row for row in rows if row not in members]
        rows.append(PortRow(bond.name, members=members, bond_mode=bond.mode))
    return rows


def _idle_tunnels(bridge: OvsBridge) -> list[PortRow]:
    """Return a VXLAN port for each remote address of the bridge that carries no traffic."""
    return [
        PortRow(f"{bridge.name}-{number}", "vxlan", {"remote_ip": address, "key": "flow"})
        for number, address in enumerate(bridge.idle_tunnels)
    ]


def _port_row(link: Link, port: Port, peer: Port) -> PortRow:
    """Return the row for one end of a link, with the type and options of that kind of link."""
    if isinstance(link, Patch):
        return PortRow(port.interface, "patch", {"peer": peer.interface}, port.vlan)
    if isinstance(link, Vxlan):
        remote = link.b_underlay if port is link.a else link.a_underlay
        return PortRow(port.interface, "vxlan", {"remote_ip": remote, "key": "flow"}, port.vlan)
    if isinstance(link, OvnPort):
        return PortRow(port.interface, external_ids={"iface-id": link.iface_id})
    if isinstance(link, InternalPort):
        return PortRow(port.interface, "internal", vlan=port.vlan)
    return PortRow(port.interface, vlan=port.vlan)
