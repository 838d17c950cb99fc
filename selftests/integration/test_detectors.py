"""Each detector turns red on a real daemon that has been given its kind of fault."""

from types import SimpleNamespace

import pytest

from fabricbench.claims.script_comparison import compare_script
from fabricbench.model.scripts import Command, Gauge, Script
from fabricbench.sampling.script_pair import Transcripts
from fabricbench.walks import bridges
from fabricbench.walks.counters import with_counters
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.steps import appctl, rule, vsctl
from fabricbench.walks.switch.packets import PACKETS, udp_from_port
from selftests.unequal_pair import QUESTIONS, UnequalPair, faulty_library

COUNTING_MACS = appctl("fdb/show br0", Gauge("learned", "learned MACs", r"^ +\d+ +\d+ "))
TRAFFIC = Script(
    "traffic",
    bridges.EMPTY_SWITCH,
    (
        bridges.port(1),
        bridges.port(2),
        rule("priority=1,udp,actions=move:udp_src->eth_src[0..15],normal"),
        rule("priority=0,actions=output:2"),
        bridges.trace(1, PACKETS["arp"].text),
        bridges.receive(1, udp_from_port("$n"), times=30),
        bridges.receive(1, PACKETS["tcp"].text.replace("1234", "$n"), times=30),
        bridges.upcalls("of 60 packets"),
        COUNTING_MACS,
    ),
)


@pytest.fixture
def with_fault(workbench, tmp_path):
    def make_pair(fault, **options):
        return UnequalPair(workbench, faulty_library(fault, tmp_path), **options)

    return make_pair


@pytest.mark.parametrize(
    ("fault", "detector"),
    [
        ("keep_a_block", "growth"),
        ("keep_a_socket", "descriptors"),
        ("take_much_memory", "heap"),
        ("send_much", "sent"),
        ("die", "breakdown"),
        ("use_a_freed_block", "breakdown"),
        ("free_a_block_twice", "breakdown"),
    ],
)
def test_a_fault_of_a_daemon_is_found_by_its_detector(with_fault, fault, detector):
    assert compare_script(with_fault(fault), QUESTIONS).finding.detector == detector


def test_a_leak_is_counted_and_names_the_function_that_allocated_it(with_fault):
    finding = compare_script(with_fault("lose_a_block"), QUESTIONS).finding
    assert (finding.detector, finding.subject, finding.old) == ("leak", "main", 0)
    assert finding.new >= 10
    assert finding.new_evidence.startswith("lose_a_block < accept")


@pytest.mark.parametrize(
    "old_fault", ["lose_more_and_larger_blocks_later", "lose_as_many_larger_blocks_later"]
)
def test_a_leak_is_found_beside_one_that_the_new_side_has_mended(with_fault, tmp_path, old_fault):
    gained = with_fault("lose_a_block")
    mended = gained.with_library(faulty_library(old_fault, tmp_path), "old")
    pair = SimpleNamespace(
        timeout=gained.timeout,
        run=lambda *request: Transcripts(gained.run(*request).new, mended.run(*request).old),
    )
    script = Script("questions", STANDALONE, 30 * (appctl("-t main version"),))
    finding = compare_script(pair, script).finding
    assert (finding.detector, finding.old) == ("leak", 0)


def test_growth_is_counted_to_the_byte(with_fault):
    new, _ = with_fault("keep_a_block").run(QUESTIONS)
    *_, before_last, last = new.costs["main"].heap_after_cycles
    assert last - before_last == pytest.approx(5 * 4096, abs=1024)


def test_a_daemon_without_a_fault_has_no_finding(with_fault):
    outcome = compare_script(with_fault("none"), QUESTIONS)
    assert (outcome.finding, outcome.left_out, outcome.steps_compared) == (None, [], 1)


@pytest.mark.parametrize("fault", ["lose_a_block", "keep_a_block"])
def test_a_fault_of_the_old_side_is_no_finding(with_fault, fault):
    assert not compare_script(with_fault(fault, faulty_side="old"), QUESTIONS).finding


def test_a_step_that_kills_the_old_side_is_left_out_and_the_others_are_compared(with_fault):
    steps = (appctl("-t main memory/show"), appctl("-t main version", times=20))
    script = Script("two steps", STANDALONE, steps)
    outcome = compare_script(with_fault("die", faulty_side="old"), script)
    assert (outcome.finding, outcome.steps_compared) == (None, 1)
    (left_out,) = outcome.left_out
    assert (left_out.reason, "version" in left_out.what) == ("breaks_old", True)


@pytest.mark.parametrize(
    ("harm", "detector", "evidence"),
    [
        (rule("arp,arp_spa=10.9.9.9,actions=drop"), "megaflow", "arp_spa=10."),
        (rule("arp,actions=drop"), "delivery", "drop"),
        (appctl("upcall/disable-megaflows"), "count", ""),
        (vsctl("set Bridge br0 other_config:mac-table-size=10"), "learned", ""),
    ],
    ids=["megaflow", "delivery", "count", "learned"],
)
def test_a_switch_that_does_worse_is_found(workbench, harm, detector, evidence):
    finding = compare_script(UnequalPair(workbench, steps=(harm,)), TRAFFIC).finding
    assert finding.detector == detector
    assert evidence in finding.new_evidence


@pytest.mark.parametrize(
    ("harm", "subject"),
    [
        (
            Command(("ovs-vsctl", "set", "Bridge", "br0", "other_config:a=$n"), times=20),
            "reconfigurations in ovs-vswitchd",
        ),
        (appctl("ofproto/trace br0 ip", times=200), "translations in ovs-vswitchd"),
    ],
    ids=["reconfigurations", "translations"],
)
def test_more_work_is_found_by_the_daemons_own_counters(workbench, harm, subject):
    script = with_counters(Script("nothing", bridges.EMPTY_SWITCH, (COUNTING_MACS,)))
    finding = compare_script(UnequalPair(workbench, steps=(harm,)), script).finding
    assert finding.subject == subject
    assert any("coverage/read-counter" in line for line in finding.commands)


def test_a_new_slow_path_is_found_also_where_the_megaflow_is_as_wide(workbench):
    exact = rule("priority=9,arp,arp_op=1,actions=output:2")
    steps = (bridges.port(1), bridges.port(2), exact, bridges.trace(1, PACKETS["arp"].text))
    harm = rule("priority=10,arp,arp_op=1,actions=set_field:2->arp_op,output:2")
    script = Script("ARP", bridges.EMPTY_SWITCH, steps)
    finding = compare_script(UnequalPair(workbench, steps=(harm,)), script).finding
    assert (finding.detector, finding.new, finding.old) == ("slow_path", 1, 0)


def test_a_command_that_only_one_side_takes_is_left_out_and_listed(workbench):
    script = Script(
        "one more bridge", bridges.EMPTY_SWITCH, (appctl("fdb/show br1"), COUNTING_MACS)
    )
    outcome = compare_script(UnequalPair(workbench, steps=(bridges.bridge("br1"),)), script)
    assert [(left.what, left.reason) for left in outcome.left_out] == [
        ("ovs-appctl fdb/show br1", "only_new")
    ]
    assert (outcome.finding, outcome.steps_compared) == (None, 1)
