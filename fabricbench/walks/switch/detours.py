"""Packets that go from one tunnel into another, in circles, or past the switch's limits."""

import re
from collections.abc import Iterator

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, vsctl
from fabricbench.walks.switch import tunnels
from fabricbench.walks.switch.packets import PACKETS

_FIRST_TUNNEL = 100
_CARRIES_IP = re.compile("legacy_l3|srv6")
_PORTS = (bridges.port(1), bridges.port(2))
_PACKETS = (PACKETS["udp"].text, PACKETS["tcp6"].text)

_EXCESSES = {
    "resubmits in a circle": "resubmit(,1)",
    "recirculations in a circle": "ct(table=1)",
    "a patch port in a circle": "output:3",
    "groups in a circle": "group:1",
    "a full stack": 100 * "push:xxreg0," + "resubmit(,1)",
    "an empty stack": "pop:reg0,output:2",
    "too many labels": 5 * "push_mpls:0x8847," + "output:2",
    "the most VLANs": 2 * "push_vlan:0x8100,output:2," + "output:2",
    "too many actions": 200 * "dec_ttl,mod_nw_ttl:9,output:2," + "resubmit(,1)",
    "clones in clones": 40 * "clone(dec_ttl,ct(commit)," + "output:2" + 40 * ")",
}
"""Each of these is the actions of table 1. None is traced, since older versions trace for ever."""


def scripts(declared: Declared) -> Iterator[Script]:
    yield Script("between tunnels", bridges.EMPTY_SWITCH, tuple(_between_tunnels(declared)))
    yield Script("past the limits", bridges.EMPTY_SWITCH, tuple(_past_the_limits()))


def _between_tunnels(declared: Declared) -> Iterator[Step]:
    """Send what comes out of each tunnel into the others. A changed TTL marks its second trip."""
    kinds = [kind for kind in tunnels.KINDS if kind[0] in declared.interface_types]
    ports = dict(enumerate(kinds, _FIRST_TUNNEL))
    yield from (*_PORTS, *tunnels.UNDERLAY)
    for port, kind in ports.items():
        adding, knowing = tunnels.tunnel(port, kind)
        opening_up = vsctl(f"set Port t{port} protected=false")
        yield from in_part(f"t{port}", [adding, opening_up, knowing])
    for_ip = [port for port, kind in ports.items() if _CARRIES_IP.search(str(kind))]
    for_ethernet = [port for port in ports if port not in for_ip]
    # OVS 3.7 aborts on an output with Ethernet that follows one without.
    yield rule(f"priority=2,in_port=1,actions={_outputs(*for_ethernet, *for_ip)}")
    for protocol, onward in (("ip", for_ip), ("ipv6", for_ethernet)):
        yield rule(f"priority=1,{protocol},nw_ttl=64,actions=mod_nw_ttl:9,{_outputs(*onward)}")
    yield rule("priority=0,actions=output:2")

    packets = [bridges.receive(1, packet) for packet in _PACKETS]
    yield from (*packets, bridges.CACHED_FLOWS, rule("table=251,actions=drop"))
    yield from (*bridges.REVALIDATION, bridges.FORGET_UPCALLS, *packets)
    yield bridges.upcalls("between tunnels, after an unrelated rule was added")
    yield bridges.packets_sent(2)


def _outputs(*ports: int) -> str:
    return ",".join(f"clone(output:{port})" for port in ports)


def _past_the_limits() -> Iterator[Step]:
    yield from _PORTS
    for number, peer in ((3, 4), (4, 3)):
        settings = f"type=patch options:peer=p{peer} ofport_request={number}"
        yield bridges.interface(f"p{number}", settings)
    yield ofctl("add-group br0 group_id=1,type=all,bucket=resubmit(,1),bucket=output:2")
    yield rule("actions=resubmit(,1)")
    sending = bridges.receive(1, _PACKETS[0])
    for name, actions in _EXCESSES.items():
        steps = [rule(f"table=1,ip,actions={actions}"), appctl("revalidator/purge"), sending]
        yield from in_part(name, steps)
