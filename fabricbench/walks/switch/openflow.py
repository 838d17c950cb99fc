"""The OpenFlow messages, in each version of the protocol, with a controller attached."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, tool, vsctl
from fabricbench.walks.switch.actions import ACTIONS, PREREQUISITES, Action
from fabricbench.walks.switch.frames import UDP, WAYS, udp
from fabricbench.walks.switch.messages import every_action, every_message
from fabricbench.walks.switch.packets import PACKETS, another

_VERSIONS = (10, 11, 12, 13, 14, 15)
_OUT = 2
# A packet-out has no instructions, and in OVS 3.7 an encap or decap in one can abort the switch.
_NOT_IN_A_PACKET_OUT = re.compile(r"goto_table|^meter|(en|de)cap\(")
_ACTIONS_OF_A_PACKET_OUT = 4
_MESSAGES_AT_ONCE = 21
_ARP = "ffffffffffff020000000001080600010800060400010200000000010a0100010000000000000a020002"
_FRAMES = {
    "udp": WAYS[0].frame(UDP, udp(1234, 80)),
    "udp6": WAYS[1].frame(UDP, udp(1234, 80)),
    "arp": _ARP,
}
_BUCKETS = "bucket=actions=output:2,bucket=actions=output:3"

# Each of these commands of ovs-ofctl comes with the first version that has its message.
MESSAGES = {
    10: (
        "show br0",
        "dump-desc br0",
        "dump-tables br0",
        "dump-ports br0",
        "dump-ports br0 1",
        "dump-ports-desc br0",
        "queue-stats br0",
        "queue-get-config br0 2",
        "get-frags br0",
        "set-frags br0 nx-match",
        "set-frags br0 normal",
        "ping br0 64",
        "mod-port br0 3 down",
        "mod-port br0 3 up",
        "mod-port br0 3 no-forward",
        "add-flow br0 table=2,cookie=5,idle_timeout=5,send_flow_rem,udp,actions=enqueue:2:1",
        "add-flow br0 table=2,hard_timeout=5,check_overlap,priority=7,tcp,actions=flood,all",
        "mod-flows br0 table=2,cookie=5/-1,actions=output:3",
        "--strict mod-flows br0 table=2,priority=7,tcp,actions=mod_vlan_vid:9",
        "dump-flows br0",
        "dump-flows br0 table=2,out_port=3",
        "dump-aggregate br0 cookie=5/-1",
        "--strict del-flows br0 table=2,priority=7,tcp",
        "del-flows br0 table=3,out_port=2",
        "add-tlv-map br0 {class=0xffff,type=1,len=8}->tun_metadata1",
        "dump-tlv-map br0",
        "del-tlv-map br0 {class=0xffff,type=1,len=8}->tun_metadata1",
        "dump-ipfix-bridge br0",
        "dump-ipfix-flow br0",
        "ct-flush-zone br0 5",
        "ct-flush br0 zone=5 ct_nw_src=10.1.0.1,ct_nw_proto=17 ct_nw_dst=10.1.0.1",
        f"add-group br0 group_id=900,type=select,{_BUCKETS}",
        "mod-group br0 group_id=900,type=all,bucket=actions=output:2",
        "dump-groups br0",
        "dump-group-stats br0",
        "dump-group-features br0",
        "del-groups br0 group_id=900",
    ),
    13: (
        "dump-table-features br0",
        "meter-features br0",
        "dump-meters br0",
        "meter-stats br0",
        "add-meter br0 meter=9,kbps,burst,stats,band=type=drop,rate=9,burst_size=9",
        "mod-meter br0 meter=9,pktps,band=type=drop,rate=1",
        "del-meters br0 meter=9",
        "--bundle add-flow br0 table=3,importance=5,actions=output:2",
        "--bundle mod-flows br0 table=3,actions=output:3",
        "--bundle del-flows br0 table=3",
    ),
    14: (
        "mod-table br0 2 evict",
        "mod-table br0 2 vacancy:20,80",
        "dump-table-desc br0",
        "mod-table br0 2 noevict",
        "mod-table br0 2 novacancy",
    ),
    15: (
        f"--may-create mod-group br0 group_id=901,type=select,{_BUCKETS}",
        "insert-buckets br0 group_id=901,command_bucket_id=first,bucket=bucket_id:9,actions=drop",
        "remove-buckets br0 group_id=901,command_bucket_id=9",
        "dump-groups br0 901",
        "dump-ports-desc br0 1",
        "mod-table br0 2 name:two",
    ),
}

_BUNDLED = (
    f"group add group_id=910,type=select,{_BUCKETS}",
    "group modify group_id=910,type=all,bucket=actions=output:2",
    "group insert_bucket group_id=910,command_bucket_id=last,bucket=bucket_id:9,actions=output:3",
    "flow add table=4,udp,actions=group:910",
    "flow add table=4,udp,actions=learn(table=8,eth_dst=eth_src),group:910",
    "flow modify table=7,actions=resubmit(,4)",
    f"packet-out in_port=1,packet={_FRAMES['udp']},actions=resubmit(,7)",
    "flow modify table=7,actions=normal",
    "flow delete table=4",
    "group delete group_id=910",
)
"""Each of these lines of `ovs-ofctl bundle` builds on those before it."""
_REFUSED_AT_COMMIT = "group modify group_id=999,type=all"

BARRIER = appctl("-t ovs-ofctl ofctl/barrier")

_SHARED = (
    *(bridges.port(number) for number in (1, _OUT, 3)),
    vsctl(
        "--id=@table create Flow_Table flow_limit=2 overflow_policy=evict groups='\"nw_src[]\"'",
        "set Bridge br0 flow_tables:2=@table",
    ),
    *PREREQUISITES,
    rule("in_port=1,actions=controller,resubmit(,2),clone(controller(pause),output:2)"),
    rule("table=2,priority=9,icmp,actions=mod_nw_ttl:1,dec_ttl"),
    rule("table=7,actions=normal"),
)


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    """Yield a script for each version, one of packet-outs, and one of bundles."""
    for version in _VERSIONS:
        yield in_version(version, random)
    connected = (*in_part("shared", _SHARED), *controllers(15))
    yield Script("packet-outs", bridges.EMPTY_SWITCH, (*connected, *_packet_outs(random)))
    yield Script("bundles", bridges.EMPTY_SWITCH, (*connected, *_bundles()))


def in_version(version: int, random: Random) -> Script:
    by_number = sending([*every_message(version, random), *every_action(version, random)])
    steps = (*in_part("shared", _SHARED), *_messages(version), *by_number)
    return Script(f"OpenFlow {version / 10}", bridges.EMPTY_SWITCH, steps)


def controllers(version: int) -> Iterator[Step]:
    """Attach a controller that watches the rules, and one that resumes paused packets."""
    detaching = f"ovs-ofctl --no-names -OOpenFlow{version} --detach --no-chdir"
    yield tool(f"{detaching} --pidfile monitor br0 65534 watch:")
    yield tool(f"{detaching} --pidfile=resuming.pid monitor br0 65534 resume")


def _messages(version: int) -> Iterator[Step]:
    yield appctl("vlog/set vconn:console:dbg")
    yield appctl("vlog/disable-rate-limit vconn")
    yield from controllers(version)
    dumping = ofctl("dump-flows br0 table=6", version=version)
    yield from in_part("actions", [*rules_with_each_action(), dumping])
    yield from in_part("fields", _each_field(version))
    for first_version, lines in MESSAGES.items():
        if first_version <= version:
            yield from (ofctl(line, version=version) for line in lines)
    traffic = [bridges.receive(1, packet.text) for packet in PACKETS.values()]
    yield from in_part("traffic", traffic)
    # The switch must hold back what a controller does not read, and catch up afterwards.
    lagging = (
        appctl("-t ovs-ofctl ofctl/block"),
        rule("table=5,reg0=$n,actions=output:2", times=2000),
        *traffic,
        ofctl("del-flows br0 table=5"),
        appctl("-t ovs-ofctl ofctl/unblock"),
    )
    yield from in_part("lagging", lagging)
    yield bridges.seconds_pass(10, steps=2)
    yield BARRIER


def sending(messages: Sequence[str]) -> Iterator[Step]:
    """Have the first of the `controllers` send these messages, which are in hexadecimal."""
    for first in range(0, len(messages), _MESSAGES_AT_ONCE):
        some = " ".join(messages[first : first + _MESSAGES_AT_ONCE])
        yield from in_part(
            f"messages from {first}", [appctl(f"-t ovs-ofctl ofctl/send {some}"), BARRIER]
        )


def rules_with_each_action() -> Iterator[Step]:
    """Add a rule to table 6 for each action that needs no group."""
    for number, action in enumerate(ACTIONS):
        if not action.group:
            protocol = PACKETS[action.packets[0]].protocol
            yield rule(f"table=6,priority={number},{protocol},actions={_text_of(action)}")


def _each_field(version: int) -> Iterator[Step]:
    """Dump a rule for each field, which the oldest versions must fit into a fixed match."""
    for packet in PACKETS.values():
        for number, (field, value) in enumerate(packet.fields.items()):
            yield rule(f"table=9,priority={number},{packet.protocol},{field}={value},actions=drop")
    without_extensions = "--flow-format=OpenFlow10" if version == _VERSIONS[0] else ""
    yield ofctl(f"{without_extensions} dump-flows br0 table=9", version=version)


def _packet_outs(random: Random) -> Iterator[Step]:
    """Send packets through each action, beside a changed field and often a meter or a clone."""
    for name, frame in _FRAMES.items():
        actions = [
            _text_of(action)
            for action in ACTIONS
            if name in action.packets
            and not (action.group or _NOT_IN_A_PACKET_OUT.search(action.template))
        ]
        changes = [
            f"set_field:{another(value)}->{field}"
            for field, value in PACKETS[name].fields.items()
            if field != "ip_frag"
        ]
        random.shuffle(actions)
        for first in range(0, len(actions), _ACTIONS_OF_A_PACKET_OUT):
            some = [random.choice(changes), *actions[first : first + _ACTIONS_OF_A_PACKET_OUT]]
            text = ",".join([*some, f"output:{_OUT}"])
            text = random.choice([text, f"meter:1,{text}", f"meter:1,clone({text}),output:3"])
            port = random.choice(["1", "LOCAL", "CONTROLLER", "ANY"])
            yield ofctl(f"packet-out br0 in_port={port},packet={frame},actions={text}")


def _bundles() -> Iterator[Step]:
    """Send ever longer bundles whose last line fails, so that the switch must undo the others.

    The last bundle has no such line, and is committed.
    """
    refused = [(*_BUNDLED[:count], _REFUSED_AT_COMMIT) for count in range(1, len(_BUNDLED) + 1)]
    for number, lines in enumerate([*refused, _BUNDLED]):
        writing = Command(("printf", r"%s\n", *lines), output_file="bundle")
        sending = (
            writing,
            ofctl("bundle br0 bundle"),
            bridges.rules_held(f"after bundle {number}"),
        )
        yield from in_part(f"bundle {number}", sending)


def _text_of(action: Action) -> str:
    return action.text(next_table=7, out=_OUT, own_number=5)
