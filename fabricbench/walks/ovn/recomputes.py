"""Read which nodes of the daemons' engines have computed all of their results anew."""

import re
from collections.abc import Collection

from fabricbench.model.scripts import Command, Gauge
from fabricbench.walks.ovn.deployment import DAEMONS
from fabricbench.walks.steps import appctl

# These nodes make the flows, and a recompute of one costs most. OVN has renamed two of them.
_MAIN_NODES = {
    "northd",
    "lflow",
    "runtime_data",
    "lflow_output",
    "pflow_output",
    "logical_flow_output",
    "physical_flow_output",
}
# A node that stands for a table of a database computes nothing.
_NODE = re.compile(r"^Node: (?!NB_|SB_|OVS_)(\w+)", re.MULTILINE)

FORGET_RECOMPUTES = tuple(appctl(f"-t {daemon} inc-engine/clear-stats") for daemon in DAEMONS)


def lesser_nodes_in(statistics: str) -> frozenset[str]:
    return frozenset(_NODE.findall(statistics)) - _MAIN_NODES


def recomputes(after: str, lesser_nodes: Collection[str] = ()) -> list[Command]:
    """Count the nodes that were recomputed since `FORGET_RECOMPUTES`, in each daemon.

    How often that happened depends on the order in which messages arrive, so it does not count.
    Which lesser nodes go with a main one depends on that too, so they count only by themselves.
    """
    steps: list[Command] = []
    for daemon in DAEMONS:
        what, main = f"nodes that {daemon} recomputes after {after}", _recomputed(_MAIN_NODES)
        gauges = [Gauge("recompute", what, main)]
        if lesser_nodes:
            gauges.append(Gauge("recompute", f"lesser {what}", _recomputed(lesser_nodes), main))
        steps += (appctl(f"-t {daemon} inc-engine/show-stats", gauge) for gauge in gauges)
    return steps


def _recomputed(nodes: Collection[str]) -> str:
    return rf"^Node: (?:{'|'.join(sorted(nodes))})\n- recompute: +[1-9]"
