"""Every command that `ovs-appctl list-commands` shows, on a switch that has every feature on."""

import re
from collections.abc import Iterator
from itertools import product
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import in_part
from fabricbench.walks.switch.furnished import FURNITURE, TRAFFIC, features_on
from fabricbench.walks.switch.packets import PACKETS, SOURCE_MAC
from fabricbench.walks.usage import Vocabulary, arguments_for

_SCRIPTS = 2
_COMMANDS_BETWEEN_TRAFFIC = 150
_SHARES_OF_OPTIONS = (0, 1, 0.5, 0.5)
"""Each command runs once for each of these: with none of its options, with all, and with some."""

_DELETION = re.compile("del|flush|purge")
_LISTING = re.compile("show|dump|/list")
# These would end the script, make it wait, or pull the datapath from under the switch.
_LEFT_ALONE = (
    "exit",
    "time/",
    "vlog/",
    "set-options",
    "revalidator/pause",
    "revalidator/wait",
    "dpctl/del-dp",
    "dpctl/del-if",
    "dpif-dummy/",
    "dpif-netlink/",  # without a kernel datapath, it never answers
)
_FLOWS = tuple(f"in_port(1),{packet.text}" for name, packet in PACKETS.items() if name != "nsh")
_TUPLES = (
    "ct_nw_src=10.1.0.1,ct_nw_dst=10.2.0.2,ct_nw_proto=17,ct_tp_src=1234,ct_tp_dst=80",
    "ct_ipv6_src=2001:db8:1::1,ct_ipv6_dst=2001:db8:2::2,ct_nw_proto=58,icmp_type=128,icmp_id=5",
    "ct_nw_src=10.1.0.1,ct_nw_proto=1,icmp_code=0",
)
_UFID = "ufid:00000000-0000-0000-0000-000000000001"
_VOCABULARY: Vocabulary = {
    **dict.fromkeys(("interface", "netdev", "iface"), ("p1", "near", "t20")),
    **dict.fromkeys(("member", "slave"), ("p6", "p7", "near1")),
    **dict.fromkeys(("flow", "odp_flow", "packet|flow"), _FLOWS),
    **dict.fromkeys(("ip", "ip_addr", "gw", "src_ip"), ("172.16.0.9", "2001:db8:f::9")),
    **dict.fromkeys(("ip/plen", "ip_addr/prefix_len", "ipaddr/mask-prefix-len"), ("10.9.0.1/24",)),
    **dict.fromkeys(("dev", "out_br_name"), ("underlay",)),
    **dict.fromkeys(("ms", "msecs", "maxconns", "maxfrags", "minfragment", "max"), ("1500",)),
    **dict.fromkeys(("ct-orig-tuple", "ct-tuple", "ct-reply-tuple"), _TUPLES),
    "dp": (bridges.DATAPATH,),
    "dpif_implementation_name": ("dpif_scalar",),
    "miniflow_implementation_name": ("scalar", "study", "autovalidator"),
    "lookup_func": ("generic", "autovalidator"),
    "dp_name": ("ovs-dummy",),
    "state": ("trk,est",),
    "from=": ("10.9.0.0/24",),
    "src=": ("172.16.0.1",),
    "bridge": ("br0",),
    "port": ("bond0", "bond2", "p1"),
    "name": ("p1",),
    "mac": (SOURCE_MAC,),
    "ufid": (_UFID,),
    "counter": ("xlate_actions",),
    "ip6addr": ("2001:db8:9::1/64",),
    "flow-limit-number": ("1000",),
    "zone=": ("5",),
    "mark=": ("5/0xff",),
    "labels=": ("0x5/0xff",),
    "filter=": ("tcp", "udp,nw_dst=10.2.0.2", "in_port=9"),
    "type=": ("ovs", "all", "offloaded"),
    "pmd=": ("-1",),
    "table=": ("all", "254"),
    "actions": (
        "set(ipv4(ttl=9)),push_vlan(vid=9,pcp=0),2,pop_vlan,trunc(60),3",
        "ct(commit,zone=5,mark=0x5/0xff,nat(src=10.9.0.1:9-99,random)),recirc(0x9)",
        "sample(sample=50%,actions(userspace(pid=0,sFlow(vid=0,pcp=0,output=2))))",
        "clone(push_mpls(label=9,tc=0,ttl=9,bos=1,eth_type=0x8847),2),ct_clear",
        "set(tunnel(tun_id=0x5,dst=172.16.0.9,ttl=9,flags(df|key))),check_pkt_len(size=9,gt(2),le(3))",
    ),
}
_USAGES = {
    "dpctl/normalize-actions": "flow actions",
    "odp-execute/action-impl-set": "scalar|autovalidator",
    "netdev-dummy/receive": "name flow [--len max]",
    "ofproto/trace": "dp_name odp_flow [--ct-next state] [-generate]",
    "ofproto/trace-packet-out": "[-consistent] dp_name odp_flow -generate normal|output:2|flood",
}
"""These replace the usages that are too loose to fill in."""


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    """Yield scripts that each run every command a few times, in a new order."""
    for number in range(_SCRIPTS):
        commands = list(with_arguments(declared, random))
        random.shuffle(commands)
        steps: list[Step] = [*FURNITURE, *in_part("features", features_on(number))]
        steps += in_part("time", [bridges.seconds_pass(40, steps=5)])
        for first in range(0, len(commands), _COMMANDS_BETWEEN_TRAFFIC):
            steps += in_part(f"traffic {first}", TRAFFIC)
            steps += commands[first : first + _COMMANDS_BETWEEN_TRAFFIC]
        if not number:
            steps += in_part("JSON", _in_json(declared, random))
        logging = [bridges.DEBUG_LOGGING] if number else []
        steps += in_part("logging", [*logging, *TRAFFIC, bridges.seconds_pass(2)])
        yield Script(f"commands {number + 1}", bridges.EMPTY_SWITCH, tuple(steps))
    steps = [*FURNITURE, *in_part("traffic", TRAFFIC), *_on_one_thing(declared, random)]
    yield Script("commands that build on one another", bridges.EMPTY_SWITCH, tuple(steps))
    yield Script("commands before any bridge", bridges.NO_BRIDGES, tuple(commands))


def with_arguments(declared: Declared, random: Random) -> Iterator[Command]:
    """Yield each command a few times. Its name is its part."""
    for name, usage in declared.switch_commands.items():
        if name.startswith(_LEFT_ALONE):
            continue
        usage = _USAGES.get(name, usage)
        choices = (arguments_for(usage, _VOCABULARY, random, share) for share in _SHARES_OF_OPTIONS)
        for arguments in dict.fromkeys(map(tuple, choices)):
            yield Command(("ovs-appctl", name, *arguments), part=name)


def _on_one_thing(declared: Declared, random: Random) -> Iterator[Command]:
    """Give a placeholder one value in all commands, so that one finds what another has added."""
    vocabulary = {name: [random.choice(values)] for name, values in _VOCABULARY.items()}
    names = (name for name in declared.switch_commands if not name.startswith(_LEFT_ALONE))
    in_order = sorted(names, key=lambda name: ("add" not in name, bool(_DELETION.search(name))))
    for optional, name in product((0, 1), in_order):
        usage = _USAGES.get(name, declared.switch_commands[name])
        arguments = arguments_for(usage, vocabulary, random, optional)
        yield Command(("ovs-appctl", name, *arguments), part=name)


def listings(declared: Declared, random: Random) -> Iterator[Command]:
    """Yield each command that only shows something, with none of its options."""
    for name, usage in declared.switch_commands.items():
        if _LISTING.search(name) and not name.startswith(_LEFT_ALONE):
            arguments = arguments_for(_USAGES.get(name, usage), _VOCABULARY, random, optional=0)
            yield Command(("ovs-appctl", name, *arguments))


def _in_json(declared: Declared, random: Random) -> Iterator[Command]:
    """Ask for each listing in JSON, which came with OVS 3.4."""
    if "set-options" in declared.switch_commands:
        for listing in listings(declared, random):
            yield Command(("ovs-appctl", "--format=json", *listing.argv[1:]))
