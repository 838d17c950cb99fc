"""The walks on the installed OVN, and the detectors that are for OVN alone."""

import os
import subprocess
from dataclasses import replace
from random import Random

import pytest

from fabricbench.claims.script_comparison import compare_script
from fabricbench.errors import FabricError
from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.scripts import Answer, Command, Script, Signal
from fabricbench.walks import shell
from fabricbench.walks.detectors import Key, figures_of
from fabricbench.walks.ovn import changes, incremental, sizes, traffic
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import SYNC
from fabricbench.walks.ovn.network import Network
from selftests.unequal_pair import UnequalPair


@pytest.fixture
def pair(workbench):
    return UnequalPair(workbench)


@pytest.fixture
def declared(pair):
    return OvnDeclared.read(pair.run(OvnDeclared.QUESTIONS).new)


@pytest.fixture
def one_change(declared):
    """A script that adds an address set, which is handled without a recompute, and deletes it."""
    part = "a row is added to Address_Set"
    scripts = incremental.scripts(declared, Random(1))
    whole = next(each for each in scripts if any(step.part == part for step in each.work))
    return whole.keeping(at for at, step in enumerate(whole.work) if step.part == part)


def before_each_sync(line):
    return {SYNC.argv: ("sh", "-c", f"{line}; {' '.join(SYNC.argv)}")}


def test_the_database_takes_every_change_of_every_table(pair, declared):
    network = Network(declared, size=2)
    every = [change for both in changes.of_every_table(network, Random(1)) for change in both]
    words = " ".join(change.description for change in every).replace(".", " ").split()
    assert set(declared.tables) <= set(words)
    steps = [step for change in every for step in change.steps]
    # In OVN 23.03, the controller can abort if it meets two changes of a template at once.
    opening = (*network.opening(), Signal("ovn-controller", "KILL"))
    script = Script("all changes", opening, tuple(steps), slow_by=6)
    transcript = pair.run(script).new
    answers = transcript.answers
    assert transcript.breakdown is None
    assert len(answers) == len(steps) > 400
    assert [answer.text for answer in answers if not answer.is_accepted] == []


def test_a_new_recompute_is_found(workbench, one_change):
    harm = before_each_sync("ovs-appctl -t ovn-controller inc-engine/recompute")
    finding = compare_script(UnequalPair(workbench, replaced=harm), one_change).finding
    assert (finding.detector, finding.new, finding.old) == ("recompute", 3, 0)
    assert "ovn-controller" in finding.subject


def test_a_rule_that_a_recompute_changes_is_found(workbench, one_change):
    harm = before_each_sync("ovs-ofctl add-flow br-int table=200,reg0=$$,actions=drop")
    finding = compare_script(UnequalPair(workbench, replaced=harm), one_change).finding
    assert (finding.detector, finding.new, finding.old) == ("stale", 1, 0)
    assert "table=200" in finding.new_evidence


def test_one_more_rule_for_a_row_is_found(workbench, declared):
    whole = next(each for each in sizes.scripts(declared, Random(1)) if each.name == "one more row")
    script = whole.keeping(at for at, step in enumerate(whole.work) if step.part == "ACL")
    harm = before_each_sync("ovs-ofctl add-flow br-int table=200,actions=drop")
    finding = compare_script(UnequalPair(workbench, replaced=harm), script).finding
    assert (finding.detector, finding.new) == ("flows", finding.old + 1)


def test_statistics_in_an_unknown_form_are_refused(pair):
    transcript = pair.run(OvnDeclared.QUESTIONS).new
    transcript.answers[-1] = Answer(True, "Node: renamed\n- recompute: 1\n")
    with pytest.raises(FabricError, match="no recompute is known"):
        OvnDeclared.read(transcript)


def test_traced_packets_reach_a_pod_a_tunnel_and_the_outside(pair, declared):
    """A network that dropped everything would pass, and show nothing."""
    script = next(traffic.scripts(declared, Random(1)))
    figures = figures_of(script, pair.run(script).new)
    for destination in ("10.1.0.3", "10.1.0.4", "192.168.1.9"):
        keys = (key for key in figures if key.detector == "delivery")
        outputs = [figures[key].value for key in keys if f"dst={destination}," in key.subject]
        assert any(outputs), destination


def test_a_script_runs_by_hand(one_change, tmp_path):
    listing = Command(("ovn-sbctl", "--db=unix:sb.sock", "--bare", "list", "Port_Binding", "pod1"))
    script = replace(one_change, steps=(*one_change.steps, listing))
    (tmp_path / "finding.sh").write_text("\n".join(shell.for_shell(script, Key("recompute", ""))))
    by_hand = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-e", "finding.sh"]
    variables = os.environ | {"PATH": SEARCH_PATH, "TMPDIR": str(tmp_path)}
    printed = subprocess.check_output(by_hand, env=variables, cwd=tmp_path, text=True)
    assert "- recompute:" in printed
    assert "10.1.0.2" in printed
