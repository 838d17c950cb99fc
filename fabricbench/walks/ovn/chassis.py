"""The changes that come from a chassis, and not from the northbound database."""

from collections.abc import Iterator
from random import Random

from fabricbench.walks.bridges import interface
from fabricbench.walks.ovn.changes import Change, Pair
from fabricbench.walks.ovn.deployment import SYNC, sbctl
from fabricbench.walks.ovn.network import plugging, unplugging
from fabricbench.walks.ovn.samples import OUTSIDE
from fabricbench.walks.steps import vsctl
from fabricbench.walks.usage import keys_in

# These are from ovn-controller(8).
_KEYS = """
    ovn-monitor-all=true ovn-enable-lflow-cache=false ovn-limit-lflow-cache=9 ovn-encap-csum=false
    ovn-encap-tos=inherit ovn-cms-options=enable-chassis-as-gw ovn-transport-zones=a
    ovn-chassis-mac-mappings=outside:02:00:00:06:00:01 ovn-is-interconn=true ct-zone-range=9-999
    ovn-enable-flow-based-tunnels=true"""

_LEARNED_ROWS = {
    "MAC_Binding": (
        "--id=@router get Datapath_Binding logical_router1 -- create MAC_Binding datapath=@router "
        f"logical_port=logical_router_port{OUTSIDE} ip=10.{OUTSIDE}.9.9 "
        "mac='\"02:00:00:07:00:01\"'"
    ),
    "FDB": "create FDB dp_key=1 port_key=1 mac='\"02:00:00:07:00:01\"'",
}


def changes(random: Random) -> Iterator[Pair]:
    yield (
        Change("a pod is unplugged", (unplugging(1),)),
        Change("a pod is plugged in", (plugging(1),)),
    )
    yield (
        Change("a pod moves away", (unplugging(2), SYNC, sbctl("lsp-bind pod2 hv2"))),
        Change("a pod moves back", (sbctl("lsp-unbind pod2"), plugging(2))),
    )
    yield (
        Change("a chassis comes", (sbctl("chassis-add hv3 geneve 172.16.0.3"),)),
        Change("a chassis goes", (sbctl("chassis-del hv3"),)),
    )
    yield (
        Change("an unrelated port is added", (interface("other", "type=dummy", "br-ex"),)),
        Change("an unrelated port is deleted", (vsctl("del-port br-ex other"),)),
    )
    for table, creating in _LEARNED_ROWS.items():
        yield (
            Change(f"a row of {table} is learned", (sbctl(creating),)),
            Change(f"a row of {table} runs out", (sbctl(f"--all destroy {table}"),)),
        )
    for key, values in keys_in(_KEYS).items():
        setting = vsctl(f"set Open_vSwitch . external_ids:{key}={random.choice(values)}")
        unsetting = vsctl(f"remove Open_vSwitch . external_ids {key}")
        # The chassis may then add or delete tunnels, whose flows follow a round later.
        yield (
            Change(f"{key} is set", (setting, SYNC, SYNC)),
            Change(f"{key} is unset", (unsetting, SYNC, SYNC)),
        )
