"""Neutron's hybrid port: an instance's own Linux bridge, with its security group in iptables."""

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
    """An instance: a VM, or a namespace that stands in for one."""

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
        own = Port(self.name, address=self.address, mac=self.mac)
        return (Tap if self.kind == "vm" else Veth)(own, Port(bridge, self.tap))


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
    """Each tenant may send only from its own addresses, and receives ICMP and the probes' ports.

    The number beside it is how many more rules, which match nothing, come before those.
    """
    raw, chains, rules = [], [], []
    for zone, (tenant, idle_rules) in enumerate(groups, start=1):
        into, out_of, source = (f"{prefix}-{tenant.name}" for prefix in ("in", "out", "src"))
        chains += [f":{chain} - [0:0]" for chain in (into, out_of, source)]
        # A packet between two tenants of a node crosses two bridges, and is tracked in each.
        raw.append(f"-A PREROUTING -i qbr-{tenant.name} -j CT --zone {zone}")
        rules += [
            f"-A FORWARD -m physdev --physdev-{way} {tenant.tap} --physdev-is-bridged -j {chain}"
            for way, chain in (("out", into), ("in", out_of))
        ]
        idle = range(_FIRST_IDLE_PORT, _FIRST_IDLE_PORT + idle_rules)
        opened = [f"-p tcp -m tcp --dport {port}" for port in idle]
        opened += [f"-p {each} -m {each} --dport {_OPEN_PORTS}" for each in ("tcp", "udp")]
        rules += _stateful(into, [*opened, "-p icmp"])
        rules += [f"-A {source} -s {tenant.ip} -m mac --mac-source {tenant.mac} -j RETURN"]
        rules += [f"-A {source} -j DROP", f"-A {out_of} -j {source}"]
        rules += _stateful(out_of, ["-m state --state NEW"])
    lines = ["*raw", *raw, "COMMIT", "*filter", *chains, *rules, "COMMIT", ""]
    return Ruleset(namespace, "\n".join(lines), "iptables")


def _stateful(chain: str, opened: list[str]) -> list[str]:
    allowed = ["-m state --state RELATED,ESTABLISHED", *opened]
    return [*(f"-A {chain} {match} -j ACCEPT" for match in allowed), f"-A {chain} -j DROP"]
