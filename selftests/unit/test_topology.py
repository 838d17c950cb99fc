"""A topology has the shape that it promises, keeps its digest, and refuses faults by name."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.topology import Namespace, OvsBridge, Patch, Port, Veth, Wire
from topologies.docker_network import PATHS, bridge, published
from topologies.namespace_link import WIRINGS, delayed, veth
from topologies.ovs_chain import chain


@given(st.integers(1, 64), st.sampled_from(["patch", "veth"]))
def test_the_only_way_along_a_chain_crosses_every_bridge(bridges, link):
    topology = chain(bridges, link)
    unused = list(topology.links)
    walked = [topology.sender]
    while walked[-1] != topology.receiver:
        (step,) = [way for way in unused if walked[-1] in (way.a.node, way.b.node)]
        unused.remove(step)
        walked.append(step.b.node if step.a.node == walked[-1] else step.a.node)
    assert walked[1:-1] == [bridge.name for bridge in topology.every(OvsBridge)]
    assert len(topology.every(Patch)) == (bridges - 1 if link == "patch" else 0)


def test_there_are_17_distinct_chains_up_to_nine_bridges():
    chains = [chain(bridges, link) for bridges in range(1, 10) for link in ("patch", "veth")]
    assert len({topology.digest for topology in chains}) == 17  # one bridge has no link


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sender": "lefty"}, "no node 'lefty'; the nodes are host, left, right"),
        ({"nodes": (Namespace("left"), Namespace("right"), Namespace("left"))}, "two nodes"),
        ({"links": (Veth(Port("left"), Port("right")),)}, "has no address"),
        ({"links": (Veth(Port("left", address="ten"), Port("right")),)}, "not an IPv4 address"),
        ({"links": (Veth(Port("left", "x" * 16), Port("right")),)}, "1 to 15 letters"),
        ({"links": (replace(veth().links[0], wire=Wire(loss=5)),)}, "a fraction, such as 0.01"),
        ({"links": (Veth(Port("left", address6="::g"), Port("right")),)}, "not an IPv6 address"),
        ({"links": veth().links * 2}, "left/eth0 is used twice"),
        ({"links": (*veth().links, Patch(Port("left", "p"), Port("right", "p")))}, "two OVS"),
    ],
)
def test_a_faulty_topology_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        replace(veth(), **change)


@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_delay_is_that_of_the_round_trip_in_every_wiring(wiring):
    assert delayed(WIRINGS[wiring](), 20).round_trip_seconds == 0.02


def test_a_stored_digest_stays_valid():
    """Baselines find a fabric by its digest, so it may change only if the fabric does."""
    assert chain(2, "veth").digest == "59233acab3bf"


def test_a_topology_is_shown_without_its_parts():
    """After Ctrl-C, pytest shows each argument of each frame, and a fabric may have many rules."""
    assert repr(chain(2, "veth")) == "Topology('veth-2', digest='59233acab3bf')"


def test_a_comparison_takes_each_named_path_both_ways_once():
    both = ("forward", "reverse")
    assert veth().directions(both) == list(both)
    named = [path.name for path in PATHS]
    assert bridge().directions(both) == [*named, "container_to_container_reverse"]
    assert published("proxy").directions(both) == ["host_to_container"]
