"""Packets that each meet a chain of actions, since many faults need two actions together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, vsctl
from fabricbench.walks.switch.actions import ACTIONS, PREREQUISITES, Action
from fabricbench.walks.switch.frames import UDP, WAYS, udp
from fabricbench.walks.switch.furnished import furniture, patches
from fabricbench.walks.switch.openflow import BARRIER, controllers
from fabricbench.walks.switch.packets import PACKETS

# Two scripts of this many have most ordered pairs of actions in some chain.
_CHAINS_OF_A_SCRIPT = 400
_PACKETS = (*2 * ("udp", "udp6"), "tcp", "tcp6", "later_fragment", "arp", "vlan", "mpls", "nsh")
_WAYS_OF_PACKET_OUTS = dict(zip(("udp", "udp6"), WAYS, strict=True))
_IN, _OUT, _TUNNEL, _PATCH = 1, 2, 20, 30
_OUTPUTS = dict(enumerate(2 * (_PATCH, _OUT, _TUNNEL, _OUT), 1))
"""Each of these tables has one action of a chain, which sends packets to that port."""
_TABLE_OF_A_LOOP = 99

# OVS 3.7 aborts on many chains that write an action set, change a packet's type or truncate it.
_FRAGILE = re.compile(r"write_actions|(en|de)cap\(|push_mpls|output\(port")
_ACTIONS = tuple(action for action in ACTIONS if not _FRAGILE.search(action.template))
# It also aborts on some packets that get both a VLAN and NAT, so a chain has only one of them.
_NOT_TOGETHER = ("vlan", "nat")
_FAILURES = tuple(map(Action, ("meter:3", f"resubmit(,{_TABLE_OF_A_LOOP})", "pop:reg0")))
"""Some chains end in one of these, so that the switch must give up what it has begun."""
_SHARE_THAT_FAILS = 0.3

_BEHIND_A_PATCH = (
    bridges.bridge("br1"),
    bridges.port(5, "br1"),
    vsctl(
        "add-port br0 near",
        "add-port br1 far",
        f"set Interface near ofport_request={_PATCH}",
        *patches("near", "far"),
    ),
    rule("priority=1,ip,actions=dec_ttl,ct(commit,zone=9),push_vlan:0x8100,output:5", "br1"),
    rule("priority=0,actions=output:5", "br1"),
)
_FOR_FAILURES = (
    ofctl("add-meter br0 meter=3,pktps,band=type=drop,rate=1"),
    rule("in_port=3,actions=meter:3"),
    bridges.receive(3, PACKETS["unknown"].text, times=3),  # which use up the meter
    rule(f"table={_TABLE_OF_A_LOOP},actions=resubmit(,{_TABLE_OF_A_LOOP})"),
    appctl("vlog/disable-rate-limit"),  # or the switch would explain only its first failure
)
_TABLES = (
    # A register keeps a chain's number, since some actions change the MAC.
    rule(f"in_port={_IN},actions=move:eth_src[0..15]->reg15[0..15],resubmit(,1)"),
    *(rule(f"table={table},priority=0,actions=resubmit(,{table + 1})") for table in _OUTPUTS),
    *(rule(f"table={table},priority=0,actions=output:{_OUT}") for table in (0, len(_OUTPUTS) + 1)),
)
_GROUPS = tuple(
    ofctl(f"add-group br0 group_id={number},{action.group.format(out=_OUT)}")
    for number, action in enumerate(_ACTIONS)
    if action.group
)
_WATCHERS = ("mirror", "sflow", "netflow", "ipfix")


def scripts(random: Random) -> Iterator[Script]:
    """Yield a script on a plain switch, and one on a switch that mirrors and samples all."""
    for name, watchers in (("chains of actions", ()), ("chains that are watched", _WATCHERS)):
        chains = [_Chain.drawn(number, random) for number in range(_CHAINS_OF_A_SCRIPT)]
        steps = (
            *furniture("ports", "tunnel", *watchers),
            *in_part("patch", _BEHIND_A_PATCH),
            *in_part("prerequisites", PREREQUISITES),
            *in_part("groups", _GROUPS),
            *in_part("failures", _FOR_FAILURES),
            *_TABLES,
            *(step for chain in chains for step in in_part(chain.name, chain.rules())),
            *(step for chain in chains for step in in_part(chain.name, chain.sending())),
            *bridges.REVALIDATION,
            bridges.packets_sent(_OUT),
            *controllers(15),
            *(step for chain in chains for step in in_part(chain.name, chain.packet_outs())),
            BARRIER,
        )
        yield Script(name, bridges.EMPTY_SWITCH, steps)


@dataclass(frozen=True)
class _Chain:
    number: int
    packet: str
    actions: list[Action]

    @classmethod
    def drawn(cls, number: int, random: Random) -> "_Chain":
        packet = random.choice(_PACKETS)
        avoided = random.choice(_NOT_TOGETHER)
        suitable = [
            each for each in _ACTIONS if packet in each.packets and avoided not in each.template
        ]
        last = random.choice(_FAILURES if random.random() < _SHARE_THAT_FAILS else suitable)
        return cls(number, packet, [*random.sample(suitable, len(_OUTPUTS) - 1), last])

    @property
    def name(self) -> str:
        return f"chain {self.number}"

    @property
    def _mac(self) -> str:
        return f"02:00:00:01:{self.number.to_bytes(2).hex(':')}"

    def rules(self) -> Iterator[Step]:
        for (table, out), action in zip(_OUTPUTS.items(), self.actions, strict=True):
            match = f"table={table},reg15={self.number}"
            if not action.suits_any_packet:
                match += f",{PACKETS[self.packet].protocol}"
            own_number = _ACTIONS.index(action) if action.group else self.number
            yield rule(f"{match},actions={action.and_onward(table + 1, out, own_number)}")

    def sending(self) -> list[Step]:
        packet = PACKETS[self.packet].sent_by(self._mac)
        return [bridges.trace(_IN, packet), bridges.receive(_IN, packet)]

    def packet_outs(self) -> Iterator[Step]:
        """Have a controller send a datagram too, whose actions are taken by another path."""
        if way := _WAYS_OF_PACKET_OUTS.get(self.packet):
            frame = replace(way, source_mac=self._mac).frame(UDP, udp(1234, 80))
            message = f"in_port={_IN},packet={frame},actions=table"
            yield appctl(f"-t ovs-ofctl ofctl/packet-out {message}")
