"""Generated pipelines: every match field and action, alone and in random combinations.

A pipeline has few rules and tables of its own. So its megaflows are narrow, and one more bit shows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from random import Random
from typing import Literal

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, ofctl, rule
from fabricbench.walks.switch import chains, detours, notations, offloads, tunnels
from fabricbench.walks.switch.actions import ACTIONS, PREREQUISITES, Action
from fabricbench.walks.switch.packets import FIELDS_OF_EVERY_PACKET, PACKETS, another

_PIPELINES_OF_A_SCRIPT = 60
_TABLES_OF_A_PIPELINE = 4
_STRANGERS = 3
"""A pipeline also gets so many packets of protocols that its rules are not about."""
_IN, _OUT, _TO_TUNNELS = 1, 2, 3
_FIRST_TUNNEL = 100
_SET_BY_OTHER_ACTIONS = ("ct_mark", "ct_label", "vlan_vid")
_USUAL_PACKETS = ("tcp", "udp", "tcp6", "udp6")

_PORTS = tuple(map(bridges.port, (_IN, _OUT, _TO_TUNNELS)))
# The mere presence of a tunnel, or of an address that could end one, changes how packets fare.
_Surroundings = Literal["beside tunnels", "plain", "tunnel end", "old datapath"]
_SURROUNDINGS: tuple[_Surroundings, ...] = (
    "beside tunnels",
    "plain",
    "tunnel end",
    "beside tunnels",
    "old datapath",
)
# For what an older kernel's datapath lacks, the switch has other ways.
_OLD_DATAPATH = tuple(
    appctl(f"dpif/set-dp-features br0 {feature} false")
    for feature in ("masked_set_action", "clone", "trunc", "check_pkt_len", "add_mpls", "ct_clear")
)
_ADDRESSES = (
    appctl(f"netdev-dummy/ip4addr p{_OUT} 10.2.0.2/24"),
    appctl(f"netdev-dummy/ip6addr p{_OUT} 2001:db8:2::2/64"),
)


@dataclass(frozen=True)
class _Subject:
    """What a pipeline is about: one packet, with a field to match and an action to take."""

    packet: str
    field: str
    action: Action


@dataclass
class _Phases:
    """The steps of all pipelines, sorted so that one run of a tool can take many of them."""

    groups: list[Step] = field(default_factory=list)
    rules: list[Step] = field(default_factory=list)
    traces: list[Step] = field(default_factory=list)
    packets: list[Step] = field(default_factory=list)


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    yield from generated(declared, random, _SURROUNDINGS)
    yield from chains.scripts(random)
    yield from notations.scripts(declared)
    yield from detours.scripts(declared)
    yield offloads.script(declared)


def generated(
    declared: Declared, random: Random, surroundings: Sequence[_Surroundings]
) -> Iterator[Script]:
    """Yield scripts in which each field is matched and set, and each action is taken."""
    subjects = list(_subjects(declared, random))
    random.shuffle(subjects)
    for number, first in enumerate(range(0, len(subjects), _PIPELINES_OF_A_SCRIPT)):
        some = subjects[first : first + _PIPELINES_OF_A_SCRIPT]
        its_surroundings = surroundings[number % len(surroundings)]
        yield _script(f"pipelines {number + 1}", some, its_surroundings, declared, random)


def _subjects(declared: Declared, random: Random) -> Iterator[_Subject]:
    """Yield a subject for each action, one that sets each field, and one that matches each."""
    for action in ACTIONS:
        usual = [name for name in action.packets if name in _USUAL_PACKETS] or action.packets
        # What an action reads depends on the packet, so it gets a usual one and any other.
        for packet in dict.fromkeys([random.choice(usual), random.choice(action.packets)]):
            yield _Subject(packet, "", action)
    for name in sorted(declared.fields):
        having = [packet for packet in PACKETS if name in _fields_of(packet)]
        if not having:
            continue
        packet = random.choice(having)
        yield _Subject(packet, name, random.choice(_actions_for(packet)))
        if name in declared.settable_fields and name not in _SET_BY_OTHER_ACTIONS:
            value = another(_fields_of(packet)[name])
            yield _Subject(packet, "", Action(f"set_field:{value}->{name}", (packet,)))


def _script(
    name: str,
    subjects: Sequence[_Subject],
    surroundings: _Surroundings,
    declared: Declared,
    random: Random,
) -> Script:
    phases, has_tunnels = _Phases(), surroundings in ("beside tunnels", "tunnel end")
    kinds = [kind for kind in tunnels.KINDS if kind[0] in declared.interface_types and has_tunnels]
    ports_of_tunnels = range(_FIRST_TUNNEL, _FIRST_TUNNEL + len(kinds))
    adding_tunnels = [
        in_part(f"tunnel {port}", tunnels.tunnel(port, kind))
        for port, kind in zip(ports_of_tunnels, kinds, strict=True)
    ]
    tunnels_in_turn = cycle(ports_of_tunnels)
    for number, subject in enumerate(subjects, 1):
        is_tunnelled = has_tunnels and (number % 3 == 0 or subject.field.startswith("tun_"))
        pipeline = _Pipeline(number, subject, declared, random)
        pipeline.add_to(phases, next(tunnels_in_turn) if is_tunnelled else None)

    steps = (
        *_PORTS,
        *in_part("underlay", tunnels.UNDERLAY if has_tunnels else ()),
        *in_part("addresses", _ADDRESSES if surroundings == "tunnel end" else ()),
        *in_part("old datapath", _OLD_DATAPATH if surroundings == "old datapath" else ()),
        *in_part("prerequisites", PREREQUISITES),
        *(adding_port for adding_port, _ in adding_tunnels),
        *(adding_neighbour for _, adding_neighbour in adding_tunnels),
        *phases.groups,
        *phases.rules,
        *phases.traces,
        *phases.packets,
        *bridges.REVALIDATION,
        # The second time, learned rules and tracked connections get their flows.
        *phases.packets,
        bridges.CACHED_FLOWS,
        rule("table=251,actions=drop"),
        *bridges.REVALIDATION,
        bridges.FORGET_UPCALLS,
        *phases.packets,
        bridges.upcalls("of known packets, after an unrelated rule was added"),
        bridges.packets_sent(_OUT),
        appctl("dpctl/dump-flows -m"),
        appctl("dpctl/dump-conntrack -m -s"),
        ofctl("dump-flows br0"),
        ofctl("dump-groups br0"),
        appctl("bridge/dump-flows br0"),
    )
    return Script(name, bridges.EMPTY_SWITCH, steps)


class _Pipeline:
    """A pipeline's packets meet a match, the subject's action, perhaps another, and go out.

    One byte of their source MAC tells them from the packets of other pipelines.
    """

    def __init__(self, number: int, subject: _Subject, declared: Declared, random: Random) -> None:
        self._number = number
        self._subject = subject
        self._declared = declared
        self._random = random
        self._protocol = PACKETS[subject.packet].protocol
        self._first_table = 1 + (number - 1) * _TABLES_OF_A_PIPELINE

    def add_to(self, phases: _Phases, tunnel_port: int | None) -> None:
        """Add the pipeline's steps. With a tunnel, a copy of each packet comes through that."""
        part, source = f"pipeline {self._number}", f"02:{self._number:02x}:00:00:00:01"
        own_packets = f"eth_src={source}/00:ff:00:00:00:00"
        groups: list[Step] = []
        rules = [f"priority=1,{own_packets},actions=resubmit(,{self._first_table})"]
        if tunnel_port:
            tunnelling = f"set_field:5->tun_metadata0,output:{tunnel_port}"
            rules.append(f"priority=2,in_port={_TO_TUNNELS},{own_packets},actions={tunnelling}")
        actions = [self._subject.action]
        if self._random.random() < 0.5:
            actions.append(self._random.choice(_actions_for(self._subject.packet)))
        rules += self._matching_rules()
        for table, action in enumerate(actions, self._first_table + 1):
            if action.group:
                group = action.group.format(out=_OUT)
                groups.append(ofctl(f"add-group br0 group_id={table},{group}"))
            rules += self._acting_rules(table, action)
        rules.append(f"table={self._first_table + 1 + len(actions)},actions=output:{_OUT}")

        names_of_packets = [self._subject.packet, *self._random.sample(list(PACKETS), _STRANGERS)]
        packets = dict.fromkeys(PACKETS[name].sent_by(source) for name in names_of_packets)
        phases.groups += in_part(part, groups)
        phases.rules += in_part(part, map(rule, rules))
        for port in (_IN, _TO_TUNNELS) if tunnel_port else (_IN,):
            phases.traces += in_part(part, (bridges.trace(port, text) for text in packets))
            phases.packets += in_part(part, (bridges.receive(port, text) for text in packets))

    def _matching_rules(self) -> list[str]:
        """Return the first table, whose rules look at the subject's field, and pass all packets."""
        table, name = self._first_table, self._subject.field
        onward = f"actions=resubmit(,{table + 1})"
        if "ct_state" in self._protocol:
            # This packet has its fields only once it is tracked.
            family = self._protocol.partition(",")[0]
            track = [f"table={table},priority=9,{family},ct_state=-trk,actions=ct(table={table})"]
        else:
            track = []
        rules = [*track, f"table={table},priority=0,{onward}"]
        if not name:
            return rules
        value = _fields_of(self._subject.packet)[name]
        matches = [f"{name}={value}", f"{name}={another(value)}"]
        if name in self._declared.masked_fields and (mask := _mask_for(value)):
            matches.append(f"{name}={value}/{mask}")
        for priority, match in enumerate(self._random.sample(matches, 2), 1):
            rules.append(f"table={table},priority={priority},{self._protocol},{match},{onward}")
        if name == "conj_id":
            clauses = ("eth_src=00:00:00:00:00:01/00:00:00:00:00:ff", "reg0=0")
            for number, clause in enumerate(clauses, 1):
                rules.append(f"table={table},priority=5,{clause},actions=conjunction(5,{number}/2)")
        return rules

    def _acting_rules(self, table: int, action: Action) -> list[str]:
        actions = action.and_onward(next_table=table + 1, out=_OUT, own_number=table)
        if action.suits_any_packet:
            return [f"table={table},actions={actions}"]
        return [
            f"table={table},priority=1,{self._protocol},actions={actions}",
            f"table={table},priority=0,actions=resubmit(,{table + 1})",
        ]


def _fields_of(packet: str) -> dict[str, str]:
    return FIELDS_OF_EVERY_PACKET | PACKETS[packet].fields


def _actions_for(packet: str) -> list[Action]:
    return [action for action in ACTIONS if packet in action.packets]


def _mask_for(value: str) -> str:
    """Return a mask for part of a field that has this value, or nothing if it is a word."""
    if "::" in value:
        return "48"
    if ":" in value:
        return "ff:00:00:00:00:ff"
    if "." in value:
        return "16"
    return value if value[0].isdigit() and int(value, 0) else ""
