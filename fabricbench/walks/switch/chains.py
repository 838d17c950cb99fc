"""Packets that each meet another chain of actions, since many faults need two actions together.

Each of four tables has a rule for every action, and one byte of the source MAC chooses among them.
"""

import re
from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.steps import in_part, ofctl, rule, vsctl
from fabricbench.walks.switch.actions import ACTIONS, PREREQUISITES, Action
from fabricbench.walks.switch.furnished import furniture, patches
from fabricbench.walks.switch.packets import PACKETS

_CHAINS_OF_A_SCRIPT = 500
_PACKETS = ("tcp", "udp", "tcp6", "udp6", "later_fragment", "arp", "vlan", "mpls", "nsh")
# OVS 3.7 aborts on many chains with a set of actions, another type of packet or a cut one.
_FRAGILE = re.compile(r"write_actions|(en|de)cap\(|push_mpls|output\(port")
_ACTIONS = tuple(action for action in ACTIONS if not _FRAGILE.search(action.template))
_IN, _OUT, _TUNNEL, _PATCH = 1, 2, 20, 30
_OUTPUTS = {1: _PATCH, 2: _OUT, 3: _TUNNEL, 4: _OUT}
"""The actions of each table send packets to this port."""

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
_WATCHERS = ("mirror", "sflow", "netflow", "ipfix")


def scripts(random: Random) -> Iterator[Script]:
    """Yield a script on a plain switch, and one on a switch that mirrors and samples all."""
    for name, watchers in (("chains of actions", ()), ("chains that are watched", _WATCHERS)):
        packets = list(dict.fromkeys(_packet(random) for _ in range(_CHAINS_OF_A_SCRIPT)))
        sending = [bridges.receive(_IN, packet) for packet in packets]
        steps = (
            *furniture("ports", "tunnel", *watchers),
            *in_part("patch", _BEHIND_A_PATCH),
            *in_part("prerequisites", PREREQUISITES),
            *_tables(),
            *(bridges.trace(_IN, packet) for packet in packets),
            *sending,
            *bridges.REVALIDATION,
            bridges.packets_sent(_OUT),
        )
        yield Script(name, bridges.EMPTY_SWITCH, steps)


def _packet(random: Random) -> str:
    name = random.choice(_PACKETS)
    numbers = [number for number, action in enumerate(_ACTIONS) if name in action.packets]
    choices = bytes(random.choices(numbers, k=len(_OUTPUTS)))
    return PACKETS[name].sent_by(f"02:00:{choices.hex(':')}")


def _tables() -> Iterator[Step]:
    for number, action in enumerate(_ACTIONS):
        if action.group:
            yield ofctl(f"add-group br0 group_id={number},{action.group.format(out=_OUT)}")
    # A register keeps the choices, since some actions change the MAC.
    yield rule(f"in_port={_IN},actions=move:eth_src[0..31]->reg15,resubmit(,1)")
    yield rule(f"priority=0,actions=output:{_OUT}")
    for table in _OUTPUTS:
        yield rule(f"table={table},priority=0,actions=resubmit(,{table + 1})")
        for number, action in enumerate(_ACTIONS):
            yield from in_part(action.template, _rules(table, number, action))
    yield rule(f"table={len(_OUTPUTS) + 1},actions=output:{_OUT}")


def _rules(table: int, number: int, action: Action) -> Iterator[Step]:
    """Yield the rules by which that table takes the action, for each protocol that allows it."""
    shift = 8 * (len(_OUTPUTS) - table)
    chosen = f"reg15={number << shift:#x}/{0xFF << shift:#x}"
    actions = action.and_onward(next_table=table + 1, out=_OUTPUTS[table], own_number=number)
    protocols = (PACKETS[name].protocol for name in _PACKETS if name in action.packets)
    for protocol in [""] if action.suits_any_packet else protocols:
        yield rule(f"table={table},{chosen},{protocol},actions={actions}")
