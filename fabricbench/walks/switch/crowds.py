"""Give the switch many ports, bridges, groups and meters, and then use and change one of them."""

from collections.abc import Iterator, Sequence

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.bridges import EMPTY_SWITCH, receive
from fabricbench.walks.steps import in_part, in_quarters, ofctl, rule, vsctl
from fabricbench.walks.switch.furnished import patches
from fabricbench.walks.switch.packets import PACKETS, udp_from_port

_PORTS = 200
_BRIDGES = 20
_GROUPS = 2000
_BUCKETS = 500
_METERS = 40
_CHANGES = 5
_ENDS = (bridges.port(1), bridges.port(2))
_TRAFFIC = in_part("traffic", [receive(1, udp_from_port("$n"), times=40)])


def scripts(listings: Sequence[Step]) -> Iterator[Script]:
    asking = in_part("asking", listings)
    yield Script("many ports and bridges", EMPTY_SWITCH, (*_ENDS, *_ports_and_bridges(asking)))
    yield Script("many groups and meters", EMPTY_SWITCH, (*_ENDS, *_groups_and_meters(asking)))


def _ports_and_bridges(asking: Sequence[Step]) -> Iterator[Step]:
    yield rule("actions=normal")
    adding = vsctl("add-port br0 vm$n", "set Interface vm$n type=dummy", times=_PORTS)
    yield from in_quarters("adding ports", adding)
    adding = vsctl(
        "add-br tenant$n",
        "set Bridge tenant$n datapath_type=dummy",
        "add-port br0 near$n",
        "add-port tenant$n far$n",
        *patches("near$n", "far$n"),
        times=_BRIDGES,
    )
    yield from in_quarters("adding bridges", adding)
    yield from (*_TRAFFIC, *asking)
    tagging = Command(("ovs-vsctl", "set", "Port", "vm$n", "tag=7"), times=_CHANGES)
    yield from in_part("changing a port", [tagging, receive(1, PACKETS["arp"].text)])
    yield from in_part("idling", [bridges.seconds_pass(60, steps=20)])
    yield from in_quarters("deleting bridges", vsctl("del-br tenant$n", times=_BRIDGES))
    yield from in_quarters("deleting ports", vsctl("del-port vm$n", times=_PORTS))


def _groups_and_meters(asking: Sequence[Step]) -> Iterator[Step]:
    """Add many groups of one bucket, and one of many buckets. Rules refer to each."""
    printing = 'print "group_id=" n ",type=select,bucket=output:2"'
    program = f"BEGIN {{for (n = 1; n <= {_GROUPS}; n++) {printing}}}"
    yield Command(("awk", program), output_file="groups")
    buckets = ",".join(_BUCKETS * ["bucket=output:2"])
    adding_meters = ofctl("add-meter br0 meter=$n,pktps,band=type=drop,rate=1000").argv
    inserting = "insert-buckets br0 group_id=0,command_bucket_id=last,bucket=bucket_id:9$n00,drop"
    parts: dict[str, Sequence[Step]] = {
        "adding groups": [ofctl("add-groups br0 groups")],
        "adding buckets": [ofctl(f"add-group br0 group_id=0,type=select,{buckets}")],
        "adding meters": [Command(adding_meters, times=_METERS)],
        "adding rules": [
            rule("table=1,reg0=$n,actions=meter:1,group:$n", times=_GROUPS),
            rule("actions=meter:2,group:0"),
        ],
        "traffic": _TRAFFIC,
        "changing a group": [Command(ofctl(inserting).argv, times=_CHANGES), *bridges.REVALIDATION],
        "asking": [*asking, ofctl("dump-group-stats br0"), ofctl("meter-stats br0")],
        "deleting groups": [ofctl("del-groups br0")],
        "deleting meters": [ofctl("del-meters br0")],
    }
    for part, steps in parts.items():
        yield from in_part(part, steps)
