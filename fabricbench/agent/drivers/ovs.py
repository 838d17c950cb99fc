"""OVS bridges and their ports, on a private Open vSwitch in each namespace that has any."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers import ovs_paths, ovs_state
from fabricbench.agent.drivers.ovs_client import BridgeRow, PortRow
from fabricbench.agent.drivers.ovs_daemons import OpenVSwitch, greet
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.place import Endpoint
from fabricbench.errors import MissingPrerequisite
from fabricbench.host.facts import has_kernel_datapath, require_tun
from fabricbench.model.evidence import BridgeHits, Fill, Named, Setting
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
    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        self._userspace = fabric.target.datapath == "userspace"
        self._bridges = self.topology.every(OvsBridge)
        self._tunnels: list[Link] = [*self.topology.every(Vxlan), *self.topology.every(OvnTunnel)]
        self.switches: dict[str, OpenVSwitch] = {}

    def create_nodes(self) -> None:
        """The daemons start up while the links are made, unless those are many: ovs-vswitchd
        lists all of its namespace's devices each time that one appears."""
        if len(self.topology.links) < _MANY_LINKS:
            self._start_switches()

    def attach(self) -> None:
        self._start_switches()
        for tunnel in self._tunnels if self._userspace else ():
            # Linux sees the frames of that datapath's ports too, and would answer ARP from each.
            for port in (tunnel.a, tunnel.b):
                self.fabric.namespace_of(port).set_sysctl("ipv4/conf/all/arp_ignore", "1")
        for namespace, switch in self.switches.items():
            self._add_bridges(switch, [b for b in self._bridges if b.namespace == namespace])
        for bridge in self._bridges:
            self.switches[bridge.namespace].configure(bridge.commands)
        for bridge in self._bridges:
            self.switches[bridge.namespace].add_rules(bridge)
        for internal in self.topology.every(InternalPort):
            here, there = (self.fabric.namespace_of(port) for port in (internal.a, internal.b))
            if here is not there:
                index = here.index(internal.a.interface)
                here.netlink.link("set", index=index, net_ns_fd=there.descriptor)

    def configure(self) -> None:
        for internal in self.topology.every(InternalPort):
            self.fabric.bring_up(internal.b)
        self.fabric.bring_up_own_ports(self._bridges)

    def start(self) -> None:
        for tunnel in self.topology.every(Vxlan) if self._userspace else ():
            for port, peer in ((tunnel.a, tunnel.b_underlay), (tunnel.b, tunnel.a_underlay)):
                greet(self.fabric.namespace_of(port), peer, self.fabric.timeout)

    def dismantle(self) -> None:
        for switch in self.switches.values():
            switch.remove()

    def versions(self) -> dict[str, str]:
        return {"ovs": next(iter(self.switches.values())).version()}

    def configuration(self) -> Iterator[Setting]:
        for switch in self.switches.values():
            yield from ovs_state.of_switch(switch)
        for bridge in self._bridges:
            switch = self.switches[bridge.namespace]
            yield from ovs_state.of_bridge(switch, bridge.name, isinstance(bridge, OvnBridge))

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        tunnels = (
            self.fabric.namespace_of(k)
            for each in self.topology.every(Vxlan)
            for k in (each.a, each.b)
        )
        is_crossed = {k in self.fabric.in_use for k in tunnels} == {True}
        if self._userspace and self.topology.offloads and is_crossed:
            yield (
                "the userspace datapath cannot tunnel an offloaded segment: give the Topology "
                "offloads=False, or use the kernel datapath"
            )
        with_rules = dict.fromkeys(each.namespace for each in self._bridges if each.has_own_flows)
        yield from ovs_paths.last_trace(self.switches[each] for each in with_rules)

    def rules_hit(self) -> Iterator[BridgeHits]:
        self._ask_all("revalidator/purge")  # which hands in the counts
        for bridge in self._bridges:
            if bridge.has_own_flows:
                yield ovs_paths.hits(self.switches[bridge.namespace], bridge)

    def statistics(self) -> dict[Named, int]:
        return {k: n for each in self.switches.values() for k, n in ovs_state.coverage(each)}

    def fills(self) -> dict[Named, Fill]:
        switches = self.switches.values()
        return {k: fill for each in switches for k, fill in ovs_state.fills(each, self._userspace)}

    def counters(self) -> dict[str, float]:
        # Unlike the datapath's misses, this also counts packets of slow-path flows.
        upcalls = self._ask_all("coverage/read-counter", "xlate_actions")
        lost = sum(each.datapath("lost") for each in self.switches.values())
        return {"upcalls": sum(map(int, upcalls)), "lost_upcalls": lost}

    def make_cold(self) -> None:
        self._ask_all("fdb/flush")
        self._ask_all("revalidator/purge")

    def cache_misses(self) -> int:
        return sum(each.datapath("missed") for each in self.switches.values())

    def inventory(self, namespace: str) -> dict[str, int]:
        if not (switch := self.switches.get(namespace)):
            return {}
        bridges = [bridge.name for bridge in self._bridges if bridge.namespace == namespace]
        ports = re.findall(r"^ {4}\S+ \d+/", switch.ask("dpif/show"), re.MULTILINE)
        return {"flows": sum(len(switch.flows(each)) for each in bridges), "ports": len(ports)}

    def _start_switches(self) -> None:
        for namespace in dict.fromkeys(bridge.namespace for bridge in self._bridges):
            if namespace not in self.switches:
                self._require_datapath()
                self.switches[namespace] = OpenVSwitch(self.fabric, namespace)

    def _ask_all(self, *command: str) -> list[str]:
        return [switch.ask(*command) for switch in self.switches.values()]

    def _require_datapath(self) -> None:
        if self._userspace:
            require_tun()
        elif not has_kernel_datapath():
            raise MissingPrerequisite(
                "this kernel has no openvswitch module: install it, boot one that has "
                "with --kernel, or use --datapath=userspace"
            )

    def _add_bridges(self, switch: OpenVSwitch, bridges: list[OvsBridge]) -> None:
        """The userspace datapath polls ports in an order that depends on when each was added.

        Whether it comes to the sender's or the receiver's first is worth 20% of a quiet flow.
        Adding the endpoints' last, one by one, gives the same order in fabrics that are compared.
        """
        rows = {b.name: BridgeRow(b.name, b.has_own_flows, self._mtu_of(b)) for b in bridges}
        last = []
        for port, peer, row in self._ports():
            if port.node not in rows:
                continue
            if self._userspace and peer.node in self.topology.endpoints:
                last.append((port.node, row))
            else:
                rows[port.node].ports.append(row)
        for bridge in bridges:
            rows[bridge.name].ports[:] = _with_bonds_and_tunnels(bridge, rows[bridge.name].ports)
        # Without it, the userspace datapath forwards offloaded segments with no checksum.
        tso = self._userspace and self.topology.offloads
        with switch.database() as database:
            database.add_bridges(
                list(rows.values()),
                datapath_type="netdev" if self._userspace else "system",
                other_config=({"userspace-tso-enable": "true"} if tso else {}) | self._threads(),
            )
            for name, row in last:
                database.add_port(name, row)

    def _threads(self) -> dict[str, str]:
        """What it would choose on up to four cores. A larger machine's dozens of threads would
        all wake on a quiet flow's core. Unless told, it also chooses anew once it is pinned."""
        cores = len(os.sched_getaffinity(0))
        if cores <= (2 if self._userspace else _MOST_CORES):
            return {}
        revalidators = min(cores, _MOST_CORES) // 4 + 1
        handlers = {"n-handler-threads": str(min(cores, _MOST_CORES) - revalidators)}
        return {"n-revalidator-threads": str(revalidators)} | (handlers if self._userspace else {})

    def _mtu_of(self, bridge: OvsBridge) -> int | None:
        """Left to itself, a bridge's own port does not rise to the MTU of the others."""
        stated = [port.mtu for port in self.topology.ports if port.node == bridge.name and port.mtu]
        return min(stated, default=None)

    def _ports(self) -> Iterator[tuple[Port, Port, PortRow]]:
        """Each end of a link, the other end, and its row. libvirt and OVN add their own."""
        for link in self.topology.links:
            if not isinstance(link, Tap | OvnTunnel):
                for port, peer in ((link.a, link.b), (link.b, link.a)):
                    yield port, peer, replace(_row(link, port, peer), number=port.number)


def _with_bonds_and_tunnels(bridge: OvsBridge, rows: list[PortRow]) -> list[PortRow]:
    for bond in bridge.bonds:
        members = tuple(each for each in rows if each.name in bond.interfaces)
        rows = [row for row in rows if row not in members]
        rows.append(PortRow(bond.name, members=members, bond_mode=bond.mode))
    return rows + [
        PortRow(f"{bridge.name}-{n}", "vxlan", {"remote_ip": address, "key": "flow"})
        for n, address in enumerate(bridge.idle_tunnels)
    ]


def _row(link: Link, port: Port, peer: Port) -> PortRow:
    if isinstance(link, Patch):
        return PortRow(port.interface, "patch", {"peer": peer.interface}, port.vlan)
    if isinstance(link, Vxlan):
        remote = link.b_underlay if port is link.a else link.a_underlay
        return PortRow(port.interface, "vxlan", {"remote_ip": remote, "key": "flow"}, port.vlan)
    if isinstance(link, OvnPort):
        name = link.iface_id
        return PortRow(port.interface, external_ids={"iface-id": name})
    return PortRow(port.interface, "internal" * isinstance(link, InternalPort), vlan=port.vlan)
