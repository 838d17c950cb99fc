"""The parts of a walk that need no daemon: reading traces, shrinking, usages and shell lines."""

import subprocess
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.agent.scripts.daemon import parse_leaks
from fabricbench.model.scripts import Command, Leak, Script
from fabricbench.walks import shell
from fabricbench.walks.declared import expand_braces
from fabricbench.walks.detectors import is_worse, may_be_a_finding
from fabricbench.walks.shrinking import shrunk
from fabricbench.walks.switch.own_rules import packet_for
from fabricbench.walks.traces import Trace
from fabricbench.walks.usage import arguments_for


def trace(megaflow="eth", actions="drop", rest=""):
    return Trace.read(
        f"Final flow: unchanged\nMegaflow: {megaflow}\nDatapath actions: {actions}\n{rest}"
    )


@pytest.mark.parametrize(
    ("narrow", "wide", "gain"),
    [
        ("ip,nw_dst=10.0.0.0/8", "ip,nw_dst=10.0.0.1", 24),
        ("ip,nw_dst=10.0.0.0/255.0.255.0", "ip,nw_dst=10.0.0.0/17", 1),
        ("ipv6,ipv6_dst=2001:db8::/32", "ipv6,ipv6_dst=2001:db8::1", 96),
        ("dl_dst=00:00:00:00:00:00/01:00:00:00:00:00", "dl_dst=02:00:00:00:00:02", 47),
        ("tcp,tp_dst=0x40/0xffc0", "tcp,tp_dst=0x50/0xfff0", 2),
        ("ct_state=+trk", "ct_state=-new+est+trk", 2),
    ],
)
def test_a_megaflows_bits_follow_its_masks(narrow, wide, gain):
    assert trace(wide).bits - trace(narrow).bits == gain


def test_a_protocol_or_a_further_field_adds_bits():
    megaflows = ("eth", "eth,ip", "eth,tcp", "eth,tcp,nw_frag=no", "eth,tcp,nw_frag=no,tun_flags=")
    bits = [trace(megaflow).bits for megaflow in megaflows]
    assert bits == sorted(set(bits))


@pytest.mark.parametrize(
    ("actions", "outputs"),
    [
        ("drop", 0),
        ("2", 1),
        ("100,2,3", 3),
        ("meter(0),trunc(60),2", 1),
        ("hash(l4(0)),recirc(0x1)", 0),
        ("set(ipv4(ttl=9)),push_vlan(vid=9,pcp=0),2,pop_vlan,3", 2),
        ("clone(set(eth(src=02:00:00:00:00:09)),2),check_pkt_len(size=70,gt(2),le(drop))", 2),
        ("tnl_push(tnl_port(4789),header(size=50,type=4),out_port(4)),tnl_pop(4789)", 1),
    ],
)
def test_only_ports_count_as_outputs(actions, outputs):
    assert trace(actions=actions).outputs == outputs


def test_a_slow_paths_reasons_are_read():
    rest = "It is handled by the userspace slow path because it:\n  - Consists of LACP packets.\n"
    assert trace(rest=rest).slow_paths == ("Consists of LACP packets.",)


@pytest.mark.parametrize(
    ("detector", "new", "old", "verdict"),
    [
        ("megaflow", 65, 64, True),
        ("megaflow", 63, 64, False),
        ("delivery", 1, 2, True),
        ("delivery", 3, 2, False),
        ("cpu", 0.03, 0.01, False),
        ("cpu", 0.5, 0.2, True),
    ],
)
def test_only_what_is_worse_by_more_than_its_allowance_is_worse(detector, new, old, verdict):
    assert is_worse(detector, new, old) == verdict


@given(st.sets(st.integers(0, 59), max_size=4))
def test_shrinking_leaves_just_the_steps_that_are_needed(needed):
    steps = tuple(Command((str(number),), part=f"part {number % 7}") for number in range(60))
    script = Script("numbers", (), steps[:40], steps[40:], cycles=2)
    wanted = [steps[number] for number in sorted(needed)]
    small = shrunk(script, lambda trial: set(wanted) <= set(trial.work), lambda: True)
    assert list(small.work) == wanted
    assert set(small.cycle) <= set(script.cycle)


def test_nested_braces_are_expanded():
    names = expand_braces("tun_{id,ipv6_{src,dst},gbp_{id,flags},metadata0}")
    assert (
        " ".join(names) == "tun_id tun_ipv6_src tun_ipv6_dst tun_gbp_id tun_gbp_flags tun_metadata0"
    )


@pytest.mark.parametrize(("optional", "arguments"), [(0, "br0 1"), (1, "-m br0 zone=5 1 p1")])
def test_a_usage_is_filled_in(optional, arguments):
    vocabulary = {"bridge": ["br0"], "zone=": ["5"], "iface": ["p1"]}
    usage = "[-m] BRIDGE [zone=N] unknown [iface...]"
    assert arguments_for(usage, vocabulary, Random(1), optional) == arguments.split()


@given(st.lists(st.text("ab '\"$n\\;*`{}#", min_size=1), min_size=1, max_size=3))
def test_a_shell_gets_the_same_arguments_as_the_agent_gives(words):
    command = Command(("printf", "%s\n", *words))
    (argv,) = command.expanded()
    printed = subprocess.check_output(["sh", "-c", f"n=1; {shell.as_typed(command)}"], text=True)
    assert printed.splitlines() == list(argv[2:])


@pytest.mark.parametrize(
    ("detector", "news", "olds", "is_found"),
    [
        ("cpu", 5 * [0.18], [0.09, 0.09, 0.14, 0.09, 0.09], True),
        ("cpu", 5 * [0.18], [0.09, 0.14, 0.14, 0.14, 0.09], False),
        ("cpu", 5 * [0.18], [0.09, 0.09, 0.19, 0.09, 0.09], False),
        ("leak", [7, 7, 7, 6, 7], 5 * [6], False),
        ("delivery", 5 * [8], 5 * [9], True),
        ("delivery", 5 * [9], 5 * [8], False),
    ],
)
def test_a_finding_outlasts_one_disturbed_run_but_no_overlap(detector, news, olds, is_found):
    assert may_be_a_finding(detector, list(zip(news, olds, strict=True)), runs=5) == is_found


def test_a_leaks_callers_start_past_the_allocators():
    log = """Direct leak of 96 byte(s) in 2 object(s) allocated from:
    #0 0x7f01 in __interceptor_malloc lsan_interceptors.cpp:75
    #1 0x7f02 in malloc (/opt/heap-meter-x86_64.so+0x12)
    #2 0x5501 in xmalloc__ (/opt/ovs-vswitchd+0x34)
    #3 0x5502 in make_port (/opt/ovs-vswitchd+0x56)
    #4 0x5503  (/opt/ovs-vswitchd+0x78)

Objects leaked above:
0x602000000010 (40 bytes)
0x602000000040 (56 bytes)

Indirect leak of 8 byte(s) in 1 object(s) allocated from:
    #0 0x7f01 in __interceptor_malloc lsan_interceptors.cpp:75
"""
    assert parse_leaks(log) == [Leak(2, ("make_port", "ovs-vswitchd+0x78"), {40, 56})]


@pytest.mark.parametrize(
    ("match", "packet"),
    [
        ("priority=0", "in_port=LOCAL"),
        ("table=5,ip,in_port=3,nw_dst=10.0.0.0/8", "ip,in_port=3,nw_dst=10.0.0.0"),
        ("ct_state=-new+est+trk,udp6,tp_dst=53", "udp6,in_port=LOCAL,ct_state=est|trk,udp_dst=53"),
        ("ct_state=-trk,icmp6,icmp_type=134", "icmp6,in_port=LOCAL,ct_state=0,icmpv6_type=134"),
    ],
)
def test_a_hosts_rule_gives_a_packet_that_it_matches(match, packet):
    assert packet_for(f"{match} actions=drop") == packet
