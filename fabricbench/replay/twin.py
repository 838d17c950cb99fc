"""Make the topology of a twin, the replica of a user's host. Nothing leads out of its sandbox.

left ──veth── the host's bridges ──veth, VLAN or tunnel── outside ──veth── right
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from ipaddress import IPv4Interface
from typing import Any

from fabricbench.model.captured import TUNNELS, Host, HostBridge, Interface
from fabricbench.replay import northbound
from fabricbench.replay.endpoints import Endpoint
from fabricbench.replay.listings import written
from fabricbench.replay.search import Choice
from fabricbench.replay.tracing import is_routed, key_into
from fabricbench.topology import (
    HOST,
    ArpEntry,
    IpRoute,
    Link,
    Namespace,
    Node,
    OvnBridge,
    OvnCentral,
    OvnPort,
    OvnTunnel,
    OvsBridge,
    Patch,
    Port,
    Reachability,
    Topology,
    Veth,
)
from fabricbench.topology.checks import DEVICE_NAME
from fabricbench.topology.parts import CapturedTunnel

_OUTSIDE = "outside"
_FAR_BRIDGE = "fb-outside"
_NEAR_UNDERLAY = "fb-near"
_FAR_UNDERLAY = "fb-far"
_NEAR_CHASSIS = "198.19.255.1"
_FAR_CHASSIS = "198.19.255.2"
_USUAL_MTU = 1500
_ROOM_FOR_HEADERS = 200
_LEGEND = "twin has the bridges and rules of --replay, and stand-ins for its VMs and NICs."


class Twin:
    """A twin collects nodes and links as it goes, so each one can make only one topology."""

    def __init__(self, host: Host, offloads: bool, without: Collection[Interface] = ()) -> None:
        self._host = host
        self._offloads = offloads
        self._mtu: int | None = None
        self._nodes: list[Node] = [Namespace("left"), Namespace("right")]
        self._links: list[Link] = []
        self._commands: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        """Each bridge has its commands of `ovs-vsctl` here."""
        self._bindable = _bindable_ports(host)
        self._bound: list[str] = []
        """These logical ports have been plugged into a chassis."""
        self._bridge_of = {
            interface: bridge
            for bridge, interface in host.interfaces()
            if not self._is_made_by_ovn(bridge, interface) and interface not in without
        }
        self.devices = {
            interface: interface.name if _can_keep_its_name(interface) else f"fb-port{number}"
            for number, interface in enumerate(self._bridge_of)
        }
        """This has the twin's name for each of the host's interfaces."""

    @property
    def left_to_ovn(self) -> list[str]:
        """Return the names of the host's interfaces that the twin does not make itself."""
        interfaces = (interface for _, interface in self._host.interfaces())
        return [interface.name for interface in interfaces if interface not in self._bridge_of]

    def for_tracing(self, endpoints: Sequence[Endpoint]) -> Topology:
        """Return a topology in which packets between those endpoints can be traced."""
        for endpoint in endpoints:
            self._adopt(endpoint)
        # No traffic is sent, but every topology needs two ends with addresses.
        ends = Port("left", address="192.0.2.1/24"), Port("right", address="192.0.2.2/24")
        self._links.append(Veth(*ends))
        return self._topology(plugged=())

    def for_traffic(self, choice: Choice) -> Topology:
        """Return a topology in which `left` plays the sender, and `right` the receiver."""
        sender, receiver = choice.sender, choice.receiver
        mtus = [end.interface.mtu for end in (sender, receiver) if end.interface.mtu]
        self._mtu = min(mtus, default=_USUAL_MTU)
        on_far_chassis = _end_for_the_far_chassis(choice)
        routes = []
        arp_entries = []
        for node, endpoint, peer in (("left", sender, receiver), ("right", receiver, sender)):
            address, route = _address_and_route(node, endpoint, peer)
            if route:
                routes.append(route)
            if choice.needs_static_arp:
                arp_entries.append(ArpEntry(node, "eth0", peer.address, peer.mac))
            end = Port(node, "eth0", str(address), endpoint.mac, self._mtu)
            if endpoint == on_far_chassis:
                self._join_to_far_chassis(end, endpoint)
            else:
                self._join_to_host(end, endpoint)
        return self._topology(
            plugged=(sender.interface, receiver.interface),
            permits=choice.permits,
            reachability=Reachability(),
            routes=tuple(routes),
            arp_entries=tuple(arp_entries),
        )

    def _is_made_by_ovn(self, bridge: HostBridge, interface: Interface) -> bool:
        """Tell whether ovn-controller makes this tunnel or patch port anew.

        It adopts a patch port that has its external_ids, so the twin makes those itself.
        """
        ovn_bridge = self._host.ovn_bridge
        name = interface.name
        is_named_by_ovn = ovn_bridge and name.startswith("patch-") and f"-{ovn_bridge}" in name
        if interface.type == "patch" and is_named_by_ovn:
            return not any(key.startswith("ovn-") for key in interface.external_ids)
        return interface.type in TUNNELS and bridge.name == ovn_bridge

    def _adopt(self, endpoint: Endpoint) -> None:
        """Give a logical port of another chassis an interface on the host's own bridge."""
        if not endpoint.is_captured:
            self._bridge_of[endpoint.interface] = endpoint.bridge
            self.devices[endpoint.interface] = f"fb-lsp{len(self.devices)}"

    def _join_to_far_chassis(self, end: Port, endpoint: Endpoint) -> None:
        """Plug a namespace into a second chassis, which the host reaches over Geneve."""
        self._add_underlay(f"{_NEAR_CHASSIS}/24", f"{_FAR_CHASSIS}/24")
        self._nodes.append(OvnBridge(_FAR_BRIDGE, namespace=_OUTSIDE, underlay=_FAR_CHASSIS))
        self._bound.append(endpoint.name)
        self._links += [
            OvnPort(end, _far_port(end, endpoint), endpoint.name),
            OvnTunnel(Port(endpoint.bridge.name, "fb-geneve"), Port(_FAR_BRIDGE, "fb-geneve")),
        ]

    def _join_to_host(self, end: Port, endpoint: Endpoint) -> None:
        """Plug a namespace into its port, through a second switch for a VLAN or a tunnel."""
        self._adopt(endpoint)
        if not (endpoint.tunnel or endpoint.vlan):
            self._plug(end, endpoint.interface, end.mtu)
            return
        self._links.append(Veth(end, _far_port(end, endpoint)))
        far_commands = []
        if endpoint.tunnel:
            far_commands.append(self._add_tunnel(endpoint))
        else:
            self._nodes.append(Namespace(_OUTSIDE))
            trunk = Port(_FAR_BRIDGE, "wire", mtu=self._outer_mtu)
            self._plug(trunk, endpoint.interface, self._outer_mtu)
        self._nodes.append(OvsBridge(_FAR_BRIDGE, namespace=_OUTSIDE, commands=tuple(far_commands)))

    def _add_tunnel(self, endpoint: Endpoint) -> tuple[str, ...]:
        """Lead the endpoint's tunnel to the far bridge, and return the command for its far end."""
        assert endpoint.tunnel
        interface = endpoint.interface
        remote, local, key = endpoint.tunnel
        self._add_underlay(f"{local}/8", f"{remote}/8")
        ends = self._port(interface), Port(_FAR_BRIDGE, "tunnel")
        self._links.append(CapturedTunnel(*ends, local, remote, interface.type))

        near_options = dict(interface.options)
        if near_options.get("local_ip", "flow") != "flow":
            near_options["local_ip"] = local
        near_command = _set_type(self.devices[interface], interface.type, near_options)
        self._commands[endpoint.bridge.name].append(near_command)

        shared: list[str] = [
            name for name in ("dst_port", "csum", "exts") if name in interface.options
        ]
        far_options = {name: interface.options[name] for name in shared}
        far_options |= {"remote_ip": local, "in_key": key, "out_key": key_into(endpoint)}
        return _set_type("tunnel", interface.type, far_options)

    def _add_underlay(self, near_address: str, far_address: str) -> None:
        """Add the network that carries a tunnel from the host to the namespace outside it."""
        self._nodes += [
            Namespace(_OUTSIDE),
            OvsBridge(_NEAR_UNDERLAY, near_address),
            OvsBridge(_FAR_UNDERLAY, far_address, _OUTSIDE),
        ]
        near = Port(_NEAR_UNDERLAY, "fb-wire", mtu=self._outer_mtu)
        far = Port(_FAR_UNDERLAY, "fb-wire", mtu=self._outer_mtu)
        self._links.append(Veth(near, far))

    @property
    def _outer_mtu(self) -> int:
        """Return an MTU with room for a tag or a tunnel's headers around the ends' packets."""
        return min(65535, (self._mtu or _USUAL_MTU) + _ROOM_FOR_HEADERS)

    def _plug(self, end: Port, interface: Interface, mtu: int | None = None) -> None:
        """Add a veth pair from `end` to the place of one of the host's interfaces."""
        port = replace(self._port(interface), mtu=mtu)
        logical_name = self._logical_name(interface)
        if logical_name:
            self._bound.append(logical_name)
            self._links.append(OvnPort(end, port, logical_name))
        else:
            self._links.append(Veth(end, port))

    def _logical_name(self, interface: Interface) -> str | None:
        """Return the name of the interface's logical port, if OVN will bring that up."""
        name = interface.external_ids.get("iface-id")
        is_on_ovn = self._bridge_of[interface].name == self._host.ovn_bridge
        return name if is_on_ovn and name in self._bindable else None

    def _port(self, interface: Interface) -> Port:
        bridge = self._bridge_of[interface].name
        return Port(bridge, self.devices[interface], number=interface.number or None)

    def _topology(self, plugged: Sequence[Interface], **more_fields: Any) -> Topology:
        """Add the host's bridges, and its interfaces other than the `plugged` ones, and finish."""
        host = self._host
        patches = {port.name: port for port in self._bridge_of if port.type == "patch"}
        for number, interface in enumerate(self._bridge_of):
            if interface not in plugged:
                self._add_other_interface(interface, number, patches)
            self._add_settings(interface)
        if host.settings:
            first_commands = self._commands[host.bridges[0].name]
            first_commands.insert(0, ("set", "Open_vSwitch", ".", *host.settings))
        nodes = [*map(self._bridge_node, host.bridges), *self._nodes]
        if host.northbound:
            database = northbound.for_a_twin(host.northbound, self._bound)
            nodes.append(OvnCentral("fb-ovn", database=database))
        return Topology(
            "twin",
            tuple(nodes),
            tuple(self._links),
            "left",
            "right",
            self._offloads,
            legend=_LEGEND,
            **more_fields,
        )

    def _add_other_interface(
        self, interface: Interface, number: int, patches: dict[str, Interface]
    ) -> None:
        """Add an interface at which neither end stands. A VM or a NIC becomes an idle veth."""
        bridge = self._bridge_of[interface]
        peer = patches.get(interface.options.get("peer", ""))
        if interface.is_device:
            # Each bridge has its own namespace for these, so that no diagram leads through one.
            stand_ins = Namespace(f"stand-ins-{self._host.bridges.index(bridge)}")
            if stand_ins not in self._nodes:
                self._nodes.append(stand_ins)
            self._plug(Port(stand_ins.name, f"eth{number}"), interface)
        elif peer and peer is not interface and peer.options.get("peer") == interface.name:
            if interface.name < peer.name:  # one link serves both
                self._links.append(Patch(self._port(interface), self._port(peer)))
        else:  # a tunnel or a patch port that leads nowhere
            name = self.devices[interface]
            set_type = _set_type(name, interface.type, interface.options)
            self._commands[bridge.name] += [
                ("add-port", bridge.name, name),
                (*set_type, f"ofport_request={interface.number}"),
            ]

    def _add_settings(self, interface: Interface) -> None:
        commands = self._commands[self._bridge_of[interface].name]
        name = self.devices[interface]
        if interface.settings:
            commands.append(("set", "Port", name, *interface.settings))
        if self._host.northbound and interface.external_ids:
            external_ids = written(interface.external_ids)
            commands.append(("set", "Interface", name, f"external_ids={external_ids}"))

    def _bridge_node(self, bridge: HostBridge) -> OvsBridge:
        commands = tuple(self._commands[bridge.name])
        if bridge.settings:
            commands = (("set", "Bridge", bridge.name, *bridge.settings), *commands)
        if bridge.name == self._host.ovn_bridge:
            return OvnBridge(bridge.name, underlay=_NEAR_CHASSIS, commands=commands)
        flows = bridge.text("flows")
        if "flows" in bridge.rules and not flows:
            flows = "# none"  # with no text at all, it would be a learning switch
        return OvsBridge(
            bridge.name,
            namespace=HOST,
            flows=flows,
            groups=bridge.text("groups"),
            meters=bridge.text("meters"),
            tlv_map=bridge.tlv_map,
            commands=commands,
            other_ports=(*bridge.gone, *(interface.number for interface in bridge.interfaces)),
            origins={kind: rules.origin for kind, rules in bridge.rules.items()},
        )


def _bindable_ports(host: Host) -> set[str]:
    """Return the names of the enabled logical ports that are meant for VMs."""
    if not host.northbound:
        return set()
    rows = host.northbound.tables.get(northbound.PORTS, {}).values()
    return {
        str(row.get("name")) for row in rows if not row.get("type") and row.get("enabled", True)
    }


def _end_for_the_far_chassis(choice: Choice) -> Endpoint | None:
    """Return the end to put on a second chassis, or None if both must be on the host."""
    sender, receiver = choice.sender, choice.receiver
    if sender.needs_provider_network or receiver.needs_provider_network:
        return None  # a twin has none between its chassis
    for end, peer in ((receiver, sender), (sender, receiver)):
        # A twin has one far switch, which a peer behind a VLAN or a tunnel needs for itself.
        if not end.is_captured and not (peer.vlan or peer.tunnel):
            return end
    return None


def _address_and_route(
    node: str, endpoint: Endpoint, peer: Endpoint
) -> tuple[IPv4Interface, IpRoute | None]:
    """Return the endpoint's address with a prefix, and the route that it needs to its peer."""
    if endpoint.gateway and is_routed(endpoint, peer):
        gateway = endpoint.gateway.address
        address = IPv4Interface((endpoint.address, gateway.network.prefixlen))
        return address, IpRoute(node, f"{peer.address}/32", str(gateway.ip))
    address = IPv4Interface(f"{endpoint.address}/24")
    if _is_within(endpoint.address, address) and _is_within(peer.address, address):
        return address, None
    return IPv4Interface(endpoint.address), IpRoute(node, f"{peer.address}/32")


def _far_port(end: Port, endpoint: Endpoint) -> Port:
    """Return the port of the far bridge that leads to the namespace of `end`."""
    return Port(_FAR_BRIDGE, f"to-{end.node}", mtu=end.mtu, vlan=endpoint.vlan)


def _can_keep_its_name(interface: Interface) -> bool:
    """Tell whether the name suits the twin. Only a kernel device's is limited to 15 characters."""
    checked = interface.name if interface.is_device else interface.name[:15]
    return bool(DEVICE_NAME.fullmatch(checked)) and " " not in interface.name


def _set_type(name: str, kind: str, options: dict[str, str]) -> tuple[str, ...]:
    """Return the command of `ovs-vsctl` that gives an interface its type and its options."""
    return "set", "Interface", name, f"type={kind}", f"options={written(options)}"


def _is_within(address: str, subnet: IPv4Interface) -> bool:
    """Tell whether an address is in the subnet, and is neither its first nor its last."""
    network = subnet.network
    return network.network_address < IPv4Interface(address).ip < network.broadcast_address
