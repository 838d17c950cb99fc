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

# A shaper counts the headers too, so only these shares of its rate are payload.
TCP_PAYLOAD_SHARE = 1448 / 1514
UDP_PAYLOAD_SHARE = 1472 / 1514
A_FLOW = 256 * 1024
"""A flow's warm-up moves at least so many bytes."""


def one_reading(fabric, load):
    return fabric.bench.sample([load])[fabric.side, load]


def shape(fabric, node, interface, mbit, burst="16k", latency="20ms"):
    """Cap the rate at which an interface sends."""
    tbf = ["tbf", "rate", f"{mbit}mbit", "burst", burst, "latency", latency]
    fabric.run(node, "tc", "qdisc", "add", "dev", interface, "root", *tbf)


def assert_reads(expected, within, fabric, load, prepare, metric=None):
    """Assert that the load reads a figure that `prepare` sets by a cap, on one of 12 repeats.

    The cap must be far below what any machine can do. A machine's hiccup then spoils one repeat,
    and a wrong method spoils all of them.
    """
    bench = fabric.bench
    seen = []
    for _ in range(12):
        bench.sampler.running.tear_down()
        prepare()
        # This skips the traffic check, which would take seconds through such a cap.
        builds = bench.sampler.running.use([fabric.side])
        taken = Round(0)
        Runner(builds, bench.run.registry.workloads, Budget(), taken).run(
            bench.protocol([load]).steps
        )
        assert (taken.deaths, taken.faults) == ({}, {})
        reading = taken.readings[fabric.side, load]
        seen.append(reading.values[metric or load.workload])
        if abs(seen[-1] / expected - 1) <= within:
            return
    raise AssertionError(f"{seen} are not within {within:.0%} of {expected:.4g}")


def bytes_in(build, namespace, interface):
    received, _ = _device_counters(build, namespace)[interface]
    return received


def bytes_crossing(fabric, direction):
    """Send TCP, and return what each device of each namespace moved, in or out."""
    build = fabric.bench.sampler.next_build(fabric.side)
    topology = fabric.topology
    namespaces = {topology.namespace_of(port) for port in topology.ports}
    # The agent is asked directly, since a sampler would first move bytes over every path.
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
    """Send TCP, and assert that it crossed each link that the diagram shows on its path."""
    topology = fabric.topology
    moved = bytes_crossing(fabric, direction)
    path = hops(topology, direction)
    assert path[-1].node == topology.path(direction).receiver
    for before, hop in pairwise(path):
        ends = ((before.node, hop.interfaces[0]), (hop.node, hop.interfaces[-1]))
        # An internal port is one device, on the side that is not OVS.
        devices = [(topology.namespace_of(Port(node)), name) for node, name in ends]
        counted = [moved[device] for device in devices if device in moved]
        assert counted
        assert min(counted) > A_FLOW


def knock(fabric, node, address, port):
    """Connect to a port where nothing listens. Return `open` if refused, or `dropped` if silent."""
    code = (
        "import errno, socket; s = socket.socket(); s.settimeout(2); "
        f"print(errno.errorcode[s.connect_ex(('{address}', {port}))])"
    )
    error = fabric.run(node, sys.executable, "-c", code).strip()
    return {"ECONNREFUSED": "open", "EAGAIN": "dropped"}[error]


def _device_counters(build, namespace):
    """Return the bytes that each device of a namespace has received and sent."""
    counters = {}
    for line in build.run(namespace, "cat", "/proc/net/dev").splitlines()[2:]:
        name, row = line.split(":")
        columns = row.split()
        counters[name.strip()] = int(columns[0]), int(columns[8])
    return counters
