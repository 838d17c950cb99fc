"""Take a busy switch apart, and ask it about itself after each loss.

Each feature keeps pointers to ports and to other features, and must let go of those that end.
"""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import in_part, vsctl
from fabricbench.walks.switch.commands import listings
from fabricbench.walks.switch.furnished import FURNITURE, TRAFFIC, features_on

_INTERFACES = ("p2", "p4", "p6", "near", "near1", "t20")
_CHANGES_OF_AN_INTERFACE = (
    "ofport_request={number}",
    "type=internal",
    "type=gre options:remote_ip=172.16.9.{number}",
)
_PORTS = ("p2", "p4", "t20", "bond0", "bond1", "bond2", "near", "far")
# Most of the traffic comes in through p1.
_LAST_LOSSES = ("del-br underlay", "del-br br1", "del-port p1", "del-br br0")


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    for number in (0, 1):  # each has another spanning tree protocol
        asking = list(listings(declared, random))
        losses = [*_of_interfaces(random), *_of_rows(declared)]
        random.shuffle(losses)
        steps: list[Step] = [*FURNITURE, *in_part("features", features_on(number))]
        steps += in_part("the start", [*asking, bridges.seconds_pass(40, steps=5), *TRAFFIC])
        for loss in (*losses, *_LAST_LOSSES):
            using = [
                *asking,
                *TRAFFIC,
                bridges.seconds_pass(2),
                bridges.rules_held(f"after {loss}"),
            ]
            steps += in_part(loss, [vsctl(loss), *using])
        yield Script(f"losses {number + 1}", bridges.EMPTY_SWITCH, tuple(steps))


def _of_interfaces(random: Random) -> Iterator[str]:
    """Yield changes for which the switch must close an interface, and open another."""
    for number, name in enumerate(_INTERFACES, 40):
        change = random.choice(_CHANGES_OF_AN_INTERFACE).format(number=number)
        yield f"--if-exists set Interface {name} {change}"
    yield "--if-exists del-bond-iface bond2 p7"


def _of_rows(declared: Declared) -> Iterator[str]:
    """Yield a deletion for each port that has a feature, and for all else that a bridge has."""
    yield from (f"--if-exists del-port {name}" for name in _PORTS)
    for (table, column), column_type in declared.columns.items():
        if table == "Bridge" and column_type.refers_to not in ("", "Port"):
            yield f"clear Bridge br0 {column}"
    yield "clear Open_vSwitch . datapaths"
