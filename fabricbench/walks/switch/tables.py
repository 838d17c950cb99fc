"""Fill each of the switch's tables, count what stays, and empty it by each way that there is."""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Gauge, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.bridges import EMPTY_SWITCH, receive
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, in_quarters, ofctl, rule, tool, vsctl
from fabricbench.walks.switch import crowds, operations
from fabricbench.walks.switch.commands import listings
from fabricbench.walks.switch.packets import PACKETS, udp_from_port

_RULES = 3000
_SINGLE_RULES = 600
_CLIENTS = 300
_CYCLES = 4
_PORTS = (bridges.port(1), bridges.port(2))

_SHAPES_OF_RULES = {
    "one mask": ("reg0=$n", "actions=output:2"),
    "a mask each": ("reg0=$n/$n", "actions=output:2"),
    "one match": ("priority=$n,ip", "actions=output:2"),
    "conjunctions": ("reg0=$n", "actions=conjunction($n,1/2),conjunction(1,2/2)"),
    "timeouts": ("udp,udp_src=$n", "cookie=$n,hard_timeout=$n,actions=meter:1,group:1"),
}
"""Each shape's match, and the rest of its rule."""

# The source port of a datagram becomes the part of the packet that makes it another client's.
_LEARNERS = {
    "MACs": (
        "move:udp_src->eth_src[0..15],normal",
        appctl("fdb/show br0", Gauge("learned", "learned MACs", r"^ +\d+ +\d+ ")),
        appctl("fdb/flush"),
    ),
    "connections": (
        "ct(commit,zone=5,nat(src=10.9.0.1:1000-2000)),output:2",
        appctl("dpctl/dump-conntrack", Gauge("learned", "tracked connections", "^udp")),
        appctl("dpctl/flush-conntrack zone=5"),
    ),
    "rules": (
        "learn(table=1,cookie=5,dl_type=0x800,nw_proto=17,udp_dst=udp_src,output:in_port),output:2",
        ofctl("dump-aggregate br0 table=1", Gauge("learned", "learned rules", r"flow_count=(\d+)")),
        ofctl("del-flows br0 table=1,cookie=5/-1"),
    ),
}


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    for shape, (match, rest) in _SHAPES_OF_RULES.items():
        yield Script(f"rules with {shape}", EMPTY_SWITCH, tuple(_many_rules(match, rest)))
    for name, (actions, counting, flushing) in _LEARNERS.items():
        steps = (*_PORTS, rule(f"in_port=1,udp,actions={actions}"))
        cycle = (*_clients(counting), flushing, *bridges.FORGETTING)
        yield Script(f"learned {name}", EMPTY_SWITCH, steps, cycle, _CYCLES)
    yield _ports()
    asking = list(listings(declared, random))
    yield from operations.scripts(asking)
    yield from crowds.scripts(asking)


def _many_rules(match: str, rest: str) -> Iterator[Step]:
    """Add many rules and delete them: all in bundles, and then in single messages."""
    yield from _PORTS
    yield ofctl("add-meter br0 meter=1,pktps,band=type=drop,rate=1000")
    yield ofctl("add-group br0 group_id=1,type=all,bucket=actions=output:2")
    yield rule("actions=resubmit(,1)")
    adding, deleting = f"table=1,{match},{rest}", f"delete_strict table=1,{match}"
    bundled = rule(adding, times=_RULES, options="--bundle")
    rules_left = Gauge("learned", "rules that were added", r"flow_count=(\d+)")
    parts = {
        "adding a bundle": [bundled, ofctl("dump-aggregate br0", rules_left)],
        "traffic": [receive(1, udp_from_port("$n"), times=20)],
        "listing": [tool("ovs-ofctl --no-names dump-flows br0", output_file="listing")],
        "deleting in a bundle": [rule(deleting, times=_RULES, options="--bundle")],
        "adding them again": [receive(1, udp_from_port("1")), bundled],
        "changing them all": [ofctl("mod-flows br0 table=1,actions=output:1")],
        "deleting them all": [ofctl("--bundle del-flows br0 table=1")],
    }
    for part, steps in parts.items():
        yield from in_part(part, steps)
    yield from in_quarters("adding one by one", rule(adding, times=_SINGLE_RULES))
    yield from in_quarters("deleting one by one", rule(deleting, times=_SINGLE_RULES))


def _clients(counting: Step) -> Iterator[Step]:
    """Send from many clients, and count what is left of them after a change that is unrelated."""
    yield receive(1, udp_from_port("$n"), times=_CLIENTS)
    yield vsctl("set Bridge br0 other_config:dp-desc=changed")
    yield counting
    yield vsctl("remove Bridge br0 other_config dp-desc")


def _ports() -> Script:
    """Add ports of each kind and bridges, and delete them again."""
    kinds = ("dummy", "internal", "vxlan options:remote_ip=172.16.0.$n", "patch options:peer=p1")
    adding, deleting = [], []
    for number, kind in enumerate(kinds):
        name = f"kind{number}_$n"
        adding.append(vsctl(f"add-port br0 {name}", f"set Interface {name} type={kind}", times=10))
        deleting.append(vsctl(f"--if-exists del-port {name}", times=10))
    cycle = (
        *adding,
        bridges.bridge("br1"),
        receive(1, PACKETS["arp"].text, times=10),
        *deleting,
        vsctl("--if-exists del-br br1"),
        *bridges.FORGETTING,
    )
    return Script("ports", EMPTY_SWITCH, (*_PORTS, rule("actions=normal")), cycle, _CYCLES)
