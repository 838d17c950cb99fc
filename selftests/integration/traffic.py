"""Move some traffic over a fabric, and read where it went."""

import sys
from itertools import pairwise

from fabricbench.model.messages import CloseFlow, OpenFlow, SliceFlow, WarmFlow
from fabricbench.model.workloads import Load
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.protocol import Round
from fabricbench.sampling.rounds import Runner
from fabricbench.topology import Port
from fabricbench.topology.drawing import hops

TCP_PAYLOAD_SHARE, UDP_PAYLOAD_SHARE = 1448 / 1514, 1472 / 1514
"""Of full-size frames, whose headers a shaper counts too."""
A_FLOW = 256 * 1024
"""The least that a flow's warm-up moves."""


def one_reading(fabric, load):
    return fabric.bench.sample([load])[fabric.side, load]


def shape(fabric, node, interface, mbit, burst="16k", latency="20ms"):
    tbf = ["tbf", "rate", f"{mbit}mbit", "burst", burst, "latency", latency]
    fabric.run(node, "tc", "qdisc", "add", "dev", interface, "root", *tbf)


def assert_reads(expected, within, fabric, load, prepare, metric=None):
    """For a figure that a cap sets, far below what any machine can do.

    A machine's hiccup spoils one build, and a wrong method all of them.
    """
    bench, seen = fabric.bench, []
    for _ in range(12):
        bench.sampler.stand.tear_down()
        prepare()
        # Past the traffic check, which would take seconds through such a cap.
        builds, found = bench.sampler.stand.use([fabric.side]), Round(0)
        Runner(builds, bench.run.registry.workloads, Budget(), found).run(
            bench.protocol([load]).steps
        )
        assert (found.deaths, found.faults) == ({}, {})
        reading = found.readings[fabric.side, load]
        seen.append(reading.values[metric or load.workload])
        if abs(seen[-1] / expected - 1) <= within:
            return
    raise AssertionError(f"{seen} are not within {within:.0%} of {expected:.4g}")


def bytes_in(build, namespace, interface):
    return _device_counters(build, namespace)[interface][0]


def bytes_crossing(fabric, direction):
    """Send TCP, and return what each device of each namespace moved, in or out."""
    build, topology = fabric.bench.sampler.next_build(fabric.side), fabric.topology
    namespaces = {topology.namespace_of(port) for port in topology.ports}
    # Straight to the agent: a sampler would check every path first, and move bytes over all.
    load = Load("tcp", "quiet", direction)
    before = _moved(build, namespaces)
    for request in (
        OpenFlow(load),
        WarmFlow(load),
        SliceFlow(load, 0, 0.05, False),
        CloseFlow(load),
    ):
        build.send(request).result()
    return {key: after - before[key] for key, after in _moved(build, namespaces).items()}


def _moved(build, namespaces):
    return {
        (namespace, interface): sum(moved)
        for namespace in namespaces
        for interface, moved in _device_counters(build, namespace).items()
    }


def assert_bytes_cross_the_path(fabric, direction):
    topology, moved = fabric.topology, bytes_crossing(fabric, direction)
    path = hops(topology, direction)
    assert path[-1].node == topology.path(direction).receiver
    for before, hop in pairwise(path):
        ends = ((before.node, hop.interfaces[0]), (hop.node, hop.interfaces[-1]))
        # An internal port is one device, on the side that is not OVS.
        devices = [(topology.namespace_of(Port(node)), name) for node, name in ends]
        assert [moved[each] > A_FLOW for each in devices if each in moved] in ([True], [True] * 2)


def knock(fabric, node, address, port):
    """A port that the firewall lets through refuses, as nothing listens there."""
    code = (
        "import errno, socket; s = socket.socket(); s.settimeout(2); "
        f"print(errno.errorcode[s.connect_ex(('{address}', {port}))])"
    )
    return {"ECONNREFUSED": "open", "EAGAIN": "dropped"}[
        fabric.run(node, sys.executable, "-c", code).strip()
    ]


def _device_counters(build, namespace):
    rows = (
        line.split(":") for line in build.run(namespace, "cat", "/proc/net/dev").splitlines()[2:]
    )
    return {name.strip(): (int(row.split()[0]), int(row.split()[8])) for name, row in rows}
