"""The topology of a host's twin. Nothing in it leads out of the sandbox.

left ──veth── the host's bridges ──veth, VLAN or tunnel── outside ──veth── right
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from ipaddress import IPv4Interface
from typing import Any

from fabricbench.model.captured import TUNNELS, Host, HostBridge, Interface
from fabricbench.replay import northbound
from fabricbench.replay.listings import written
from fabricbench.replay.search import Choice
from fabricbench.replay.stations import Station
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
    Topology,
    Veth,
)
from fabricbench.topology.checks import DEVICE_NAME
from fabricbench.topology.parts import CapturedTunnel

_OUTSIDE, _FAR_BRIDGE, _NEAR_UNDERLAY, _FAR_UNDERLAY = "outside", "fb-outside", "fb-near", "fb-far"
_CHASSIS = "198.19.255.1", "198.19.255.2"
_USUAL_MTU, _ROOM_FOR_HEADERS = 1500, 200
_LEGEND = "twin has the bridges and rules of --replay, and stand-ins for its VMs and NICs."


class Twin:
    """Each makes one topology."""

    def __init__(self, host: Host, offloads: bool, without: Collection[Interface] = ()) -> None:
        self._host, self._offloads = host, offloads
        self._nodes: list[Node] = [Namespace("left"), Namespace("right")]
        self._links: list[Link] = []
        self._commands: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        self._bound: list[str] = []
        rows = host.northbound.tables.get(northbound.PORTS, {}) if host.northbound else {}
        self._bindable = {
            str(k.get("name"))
            for k in rows.values()
            if not k.get("type") and k.get("enabled", True)
        }
        self._mtu: int | None = None
        self._bridges = {
            interface: bridge
            for bridge, interface in host.interfaces()
            if self._has(bridge, interface) and interface not in without
        }
        self.devices = {
            each: each.name if _suits(each) else f"fb-port{number}"
            for number, each in enumerate(self._bridges)
        }
        """The name of each interface here."""

    @property
    def left_to_ovn(self) -> list[str]:
        return [each.name for _, each in self._host.interfaces() if each not in self._bridges]

    def for_tracing(self, stations: Sequence[Station]) -> Topology:
        """It has those logical ports too. Its own two ends are only there for form's sake."""
        for each in stations:
            self._adopt(each)
        ends = Port("left", address="192.0.2.1/24"), Port("right", address="192.0.2.2/24")
        self._links.append(Veth(*ends))
        return self._topology(())

    def for_traffic(self, choice: Choice) -> Topology:
        a, b = choice.sender, choice.receiver
        self._mtu = min((k.interface.mtu for k in (a, b) if k.interface.mtu), default=_USUAL_MTU)
        remote = [k for k in (b, a) if not k.is_captured][:1]
        remote *= not (a.needs_provider_network or b.needs_provider_network)
        routes, entries = list[IpRoute](), list[ArpEntry]()
        for node, own, other in (("left", a, b), ("right", b, a)):
            address = IPv4Interface(f"{own.address}/24")
            if own.gateway and is_routed(a, b):
                address = IPv4Interface((own.address, own.gateway.address.network.prefixlen))
                routes.append(IpRoute(node, f"{other.address}/32", str(own.gateway.address.ip)))
            elif not all(_is_within(k.address, address) for k in (a, b)):
                address = IPv4Interface(own.address)
                routes.append(IpRoute(node, f"{other.address}/32"))
            if choice.needs_static_arp:
                entries.append(ArpEntry(node, "eth0", other.address, other.mac))
            self._join(Port(node, "eth0", str(address), own.mac, self._mtu), own, own in remote)
        return self._topology(
            (a.interface, b.interface),
            permits=choice.permits,
            routes=tuple(routes),
            arp_entries=tuple(entries),
        )

    def _has(self, bridge: HostBridge, interface: Interface) -> bool:
        """ovn-controller makes its own tunnels and patches, and adopts the patches it knows."""
        ovn, name = self._host.ovn_bridge, interface.name
        if ovn and interface.type == "patch" and name.startswith("patch-") and f"-{ovn}" in name:
            return any(each.startswith("ovn-") for each in interface.external_ids)
        return interface.type not in TUNNELS or bridge.name != ovn

    def _adopt(self, station: Station) -> None:
        if not station.is_captured:
            self._bridges[station.interface] = station.bridge
            self.devices[station.interface] = f"fb-lsp{len(self.devices)}"

    def _join(self, end: Port, station: Station, is_remote: bool) -> None:
        far = Port(_FAR_BRIDGE, f"to-{end.node}", mtu=end.mtu, vlan=station.vlan)
        if is_remote:
            self._underlay(*(f"{each}/24" for each in _CHASSIS))
            self._nodes.append(OvnBridge(_FAR_BRIDGE, namespace=_OUTSIDE, underlay=_CHASSIS[1]))
            self._bound.append(station.name)
            self._links += [
                OvnPort(end, far, station.name),
                OvnTunnel(Port(station.bridge.name, "fb-geneve"), Port(_FAR_BRIDGE, "fb-geneve")),
            ]
            return
        self._adopt(station)
        if not (station.tunnel or station.vlan):
            self._plug(end, station.interface, end.mtu)
            return
        commands: tuple[tuple[str, ...], ...] = ()
        self._links.append(Veth(end, far))
        if station.tunnel:
            commands = (self._tunnel(station),)
        else:
            self._nodes.append(Namespace(_OUTSIDE))
            self._plug(Port(_FAR_BRIDGE, "wire", mtu=self._wide), station.interface, self._wide)
        self._nodes.append(OvsBridge(_FAR_BRIDGE, namespace=_OUTSIDE, commands=commands))

    def _tunnel(self, station: Station) -> tuple[str, ...]:
        """Returns the command for its far end."""
        assert station.tunnel
        own, (remote, local, key) = station.interface, station.tunnel
        self._underlay(f"{local}/8", f"{remote}/8")
        ends = self._port(own), Port(_FAR_BRIDGE, "tunnel")
        self._links.append(CapturedTunnel(*ends, local, remote, own.type))
        is_fixed = own.options.get("local_ip", "flow") != "flow"
        options = own.options | ({"local_ip": local} if is_fixed else {})
        self._commands[station.bridge.name].append(_typed(self.devices[own], own.type, options))
        shared = {k: own.options[k] for k in ("dst_port", "csum", "exts") if k in own.options}
        far = {"remote_ip": local, "in_key": key, "out_key": key_into(station)}
        return _typed("tunnel", own.type, shared | far)

    def _underlay(self, near: str, far: str) -> None:
        self._nodes += [
            Namespace(_OUTSIDE),
            OvsBridge(_NEAR_UNDERLAY, near),
            OvsBridge(_FAR_UNDERLAY, far, _OUTSIDE),
        ]
        ends = (Port(each, "fb-wire", mtu=self._wide) for each in (_NEAR_UNDERLAY, _FAR_UNDERLAY))
        self._links.append(Veth(*ends))

    @property
    def _wide(self) -> int:
        return min(65535, (self._mtu or _USUAL_MTU) + _ROOM_FOR_HEADERS)

    def _plug(self, end: Port, interface: Interface, mtu: int | None = None) -> None:
        port, logical = replace(self._port(interface), mtu=mtu), self._logical(interface)
        self._bound += [logical] if logical else []
        self._links.append(OvnPort(end, port, logical) if logical else Veth(end, port))

    def _logical(self, interface: Interface) -> str | None:
        """If OVN will bring it up."""
        name = interface.external_ids.get("iface-id")
        is_on_ovn = self._bridges[interface].name == self._host.ovn_bridge
        return name if is_on_ovn and name in self._bindable else None

    def _port(self, interface: Interface) -> Port:
        bridge = self._bridges[interface].name
        return Port(bridge, self.devices[interface], number=interface.number or None)

    def _topology(self, plugged: Sequence[Interface], **more: Any) -> Topology:
        patches = {each.name: each for each in self._bridges if each.type == "patch"}
        for number, (each, bridge) in enumerate(self._bridges.items()):
            commands, name = self._commands[bridge.name], self.devices[each]
            peer = patches.get(each.options.get("peer", ""))
            if each in plugged:
                pass
            elif each.is_device:
                # A namespace for each bridge, so that no diagram finds a way through one.
                idle = Namespace(f"stand-ins-{self._host.bridges.index(bridge)}")
                self._nodes += [idle] * (idle not in self._nodes)
                self._plug(Port(idle.name, f"eth{number}"), each)
            elif peer and peer is not each and peer.options.get("peer") == each.name:
                self._links += [Patch(self._port(each), self._port(peer))] * (each.name < peer.name)
            else:
                typed = (*_typed(name, each.type, each.options), f"ofport_request={each.number}")
                commands += [("add-port", bridge.name, name), typed]
            commands += [("set", "Port", name, *each.settings)] * bool(each.settings)
            if self._host.northbound and each.external_ids:
                commands.append(
                    ("set", "Interface", name, f"external_ids={written(each.external_ids)}")
                )
        host = self._host
        if host.settings:
            self._commands[host.bridges[0].name].insert(
                0, ("set", "Open_vSwitch", ".", *host.settings)
            )
        nodes = [*map(self._bridge, host.bridges), *self._nodes]
        if host.northbound:
            nodes.append(
                OvnCentral("fb-ovn", database=northbound.for_a_twin(host.northbound, self._bound))
            )
        return Topology(
            "twin",
            tuple(nodes),
            tuple(self._links),
            "left",
            "right",
            self._offloads,
            legend=_LEGEND,
            **more,
        )

    def _bridge(self, own: HostBridge) -> OvsBridge:
        commands = [("set", "Bridge", own.name, *own.settings)] * bool(own.settings)
        commands += self._commands[own.name]
        if own.name == self._host.ovn_bridge:
            return OvnBridge(own.name, underlay=_CHASSIS[0], commands=tuple(commands))
        return OvsBridge(
            own.name,
            namespace=HOST,
            flows=own.text("flows") or "# none" * ("flows" in own.rules),
            groups=own.text("groups"),
            meters=own.text("meters"),
            tlv_map=own.tlv_map,
            commands=tuple(commands),
            other_ports=(*own.gone, *(each.number for each in own.interfaces)),
            origins={kind: each.origin for kind, each in own.rules.items()},
        )


def _suits(interface: Interface) -> bool:
    name = interface.name
    return (
        bool(DEVICE_NAME.fullmatch(name if interface.is_device else name[:15])) and " " not in name
    )


def _typed(name: str, kind: str, options: dict[str, str]) -> tuple[str, ...]:
    return "set", "Interface", name, f"type={kind}", f"options={written(options)}"


def _is_within(address: str, subnet: IPv4Interface) -> bool:
    network = subnet.network
    return network.network_address < IPv4Interface(address).ip < network.broadcast_address
