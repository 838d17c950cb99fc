"""Neutron's hybrid port gives an instance its own Linux bridge, with a firewall in iptables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fabricbench.topology import (
    FIRST_PORT,
    HOST,
    InternalPort,
    Link,
    LinuxBridge,
    Namespace,
    Node,
    Port,
    Ruleset,
    Tap,
    Veth,
    VirtualMachine,
)

Kind = Literal["vm", "namespace"]
KINDS: tuple[Kind, ...] = ("vm", "namespace")

_OPEN_PORTS = f"{FIRST_PORT}:{FIRST_PORT + 9999}"
_FIRST_IDLE_PORT = 20_000


@dataclass(frozen=True)
class Tenant:
    """A tenant is an instance: a VM, or a namespace that stands in for one."""

    name: str
    address: str
    mac: str
    kind: Kind
    has_tools: bool = True

    @property
    def ip(self) -> str:
        return self.address.partition("/")[0]

    @property
    def tap(self) -> str:
        return f"tap-{self.name}"

    @property
    def node(self) -> Node:
        is_vm = self.kind == "vm"
        return VirtualMachine(self.name, self.has_tools) if is_vm else Namespace(self.name)

    def plugged_into(self, bridge: str) -> Link:
        """Return the link from the instance to a bridge: a tap for a VM, or else a veth pair."""
        nic = Port(self.name, address=self.address, mac=self.mac)
        link = Tap if self.kind == "vm" else Veth
        return link(nic, Port(bridge, self.tap))


def hybrid_port(
    tenant: Tenant,
    switch: str,
    link: type[Veth | InternalPort] = Veth,
    vlan: int | None = None,
    namespace: str = HOST,
) -> tuple[list[Node], list[Link]]:
    """tenant ──tap── qbr ──link── switch"""
    bridge = LinuxBridge(f"qbr-{tenant.name}", namespace=namespace)
    on_switch = Port(switch, f"qvo-{tenant.name}", vlan=vlan)
    on_bridge = Port(bridge.name, f"qvb-{tenant.name}" if link is Veth else on_switch.interface)
    return [tenant.node, bridge], [tenant.plugged_into(bridge.name), link(on_switch, on_bridge)]


def security_groups(namespace: str, groups: Sequence[tuple[Tenant, int]]) -> Ruleset:
    """Let each tenant send only from its own addresses, and receive ICMP and the probes' ports.

    `groups` pairs each tenant with a number of idle rules, which match nothing and come first.
    """
    raw = []
    chains = []
    rules = []
    for zone, (tenant, idle_rules) in enumerate(groups, start=1):
        ingress = f"in-{tenant.name}"
        egress = f"out-{tenant.name}"
        source_check = f"src-{tenant.name}"
        chains += [f":{chain} - [0:0]" for chain in (ingress, egress, source_check)]
        # A packet between two tenants of a node crosses two bridges, and is tracked in each.
        raw.append(f"-A PREROUTING -i qbr-{tenant.name} -j CT --zone {zone}")
        rules += [
            f"-A FORWARD -m physdev --physdev-out {tenant.tap} --physdev-is-bridged -j {ingress}",
            f"-A FORWARD -m physdev --physdev-in {tenant.tap} --physdev-is-bridged -j {egress}",
            *_stateful(ingress, _ingress_matches(idle_rules)),
            f"-A {source_check} -s {tenant.ip} -m mac --mac-source {tenant.mac} -j RETURN",
            f"-A {source_check} -j DROP",
            f"-A {egress} -j {source_check}",
            *_stateful(egress, ["-m state --state NEW"]),
        ]
    lines = ["*raw", *raw, "COMMIT", "*filter", *chains, *rules, "COMMIT", ""]
    return Ruleset(namespace, "\n".join(lines), "iptables")


def _ingress_matches(idle_rules: int) -> list[str]:
    idle_ports = range(_FIRST_IDLE_PORT, _FIRST_IDLE_PORT + idle_rules)
    return [
        *(f"-p tcp -m tcp --dport {port}" for port in idle_ports),
        f"-p tcp -m tcp --dport {_OPEN_PORTS}",
        f"-p udp -m udp --dport {_OPEN_PORTS}",
        "-p icmp",
    ]


def _stateful(chain: str, matches: list[str]) -> list[str]:
    """Return a chain that accepts known connections and those matches, and drops the rest."""
    allowed = ["-m state --state RELATED,ESTABLISHED", *matches]
    return [*(f"-A {chain} {match} -j ACCEPT" for match in allowed), f"-A {chain} -j DROP"]
