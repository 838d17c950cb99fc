"""The walks on the installed OVS, and a gate that one of them turns red."""

import os
import re
import subprocess
from random import Random

import pytest

from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.results_reader import load_results
from fabricbench.model.scripts import Script
from fabricbench.walks.catalog import WALKS
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import ofctl
from fabricbench.walks.switch import notations, openflow
from fabricbench.walks.switch.actions import ACTIONS
from fabricbench.walks.switch.messages import message
from fabricbench.walks.switch.packets import KNOWN_FIELDS
from selftests.hypervisor import files, save
from selftests.unequal_pair import UnequalPair, ovs_with_ofctl

OF_DECLARATIONS = {name: walk for name, walk in WALKS.items() if not walk.needs_a_host}

# This ovs-ofctl adds a rule of its own, which makes the megaflow of UDP match the TTL.
WIDENING_OFCTL = r"""#!/bin/sh
case " $* " in *" add-flow"*" br0 "*)
    {real} -OOpenFlow15 add-flow br0 'priority=60000,udp,nw_ttl=7,actions=drop'
esac
exec {real} "$@"
"""


@pytest.fixture
def pair(workbench):
    return UnequalPair(workbench)


@pytest.fixture
def declared(pair):
    return Declared.read(pair.run(Declared.QUESTIONS).new)


def declared_for(pair, walk):
    return walk.declarations.read(pair.run(walk.declarations.QUESTIONS).new)


def test_every_field_that_the_switch_declares_has_its_rules(declared):
    assert len(declared.fields) > 70
    assert declared.fields - KNOWN_FIELDS == set()


# selftests/system/test_walks_in_a_guest.py has the kernel datapath.
@pytest.mark.parametrize("walk", [name for name in OF_DECLARATIONS if name != "kernel_datapath"])
def test_the_daemons_take_most_of_a_walks_first_script(pair, walk):
    """A script that both sides refuse would pass, and show nothing."""
    script = next(WALKS[walk].scripts(declared_for(pair, WALKS[walk]), Random(1)))
    transcript = pair.run(script, seconds=6 * pair.timeout).new
    assert not transcript.breakdown
    answers = zip(script.work, transcript.answers, strict=False)
    accepted = [answer.is_accepted for step, answer in answers if step.part != "refusals"]
    least_share = {"commands": 0.7, "mistakes": 0.1}.get(walk, 0.95)  # their words are made up
    assert sum(accepted) >= least_share * len(accepted)


def test_the_switch_takes_its_own_encodings_until_they_are_garbled(pair):
    sound = [
        message(*each) for each in declared_for(pair, WALKS["malformed"]).messages if each[0] == 13
    ]
    dumps = ofctl("dump-flows br0 table=6"), ofctl("dump-groups br0")
    steps = (*openflow.controllers(13), *openflow.sending(sound), *dumps)
    *_, rules, groups = pair.run(Script("sound messages", notations.OPENING, steps)).new.answers
    assert rules.text.count("actions=") > 100
    assert groups.text.count("group_id=") == sum(bool(action.group) for action in ACTIONS)


def test_a_seed_always_makes_the_same_scripts_and_another_makes_others(pair):
    declared = {name: declared_for(pair, walk) for name, walk in OF_DECLARATIONS.items()}

    def scripts_of(seed):
        return [
            list(walk.scripts(declared[name], Random(seed)))
            for name, walk in OF_DECLARATIONS.items()
        ]

    assert scripts_of(1) == scripts_of(1) != scripts_of(2)


@pytest.mark.parametrize(
    ("script_name", "part", "tracked"),
    [
        ("IPv4 with NAT", "web", r"sport=1000,dport=80\b.*(FIN_WAIT_2|TIME_WAIT)"),
        ("IPv6 without NAT", "web", r"sport=1000,dport=80\b.*(FIN_WAIT_2|TIME_WAIT)"),
        ("IPv4 without NAT", "ftp", r"dport=1282\b.*parent"),
        ("IPv6 without NAT", "fragments", r"sport=1005,dport=53\b"),
    ],
    ids=["web", "web6", "ftp", "fragments6"],
)
def test_the_tracker_understands_our_frames(pair, declared, script_name, part, tracked):
    scripts = WALKS["connections"].scripts(declared, Random(1))
    whole = next(script for script in scripts if script.name == script_name)
    script = whole.keeping(at for at, step in enumerate(whole.work) if step.part in ("", part))
    answers = pair.run(script).new.answers
    assert re.search(tracked, "".join(answer.text for answer in answers))


@pytest.mark.apart
def test_a_wider_megaflow_is_red_and_its_few_commands_show_it_by_hand(suite):
    prefix = ovs_with_ofctl(suite, WIDENING_OFCTL)
    ran = suite.run(f"--ovs={prefix}", "--metrics=pipelines", "--seed=3", command="gate")
    assert ran.status == 1, ran.output
    assert "FAIL: a packet's megaflow matches more bits." in ran.said
    (check,) = ran.failed_checks
    (finding,) = check["walked"]["findings"]
    (stored,) = load_results(ran.folder / "results.json").checks
    assert (stored.walked.seed, stored.walked.findings[0].detector) == (3, "megaflow")

    script = ran.folder / "findings/1-megaflow.sh"
    assert script.read_text().count("add-flow") <= 3
    assert "findings/1-megaflow.sh" in (ran.folder / "report.html").read_text()
    by_hand = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", script]
    for path, side in ((f"{prefix}/bin:{SEARCH_PATH}", "new"), (SEARCH_PATH, "old")):
        variables = os.environ | {"PATH": path, "TMPDIR": str(suite.folder)}
        printed = subprocess.check_output(by_hand, env=variables, text=True)
        assert f"Megaflow: {finding[f'{side}_evidence']}\n" in printed


@pytest.mark.apart
def test_a_wider_megaflow_of_a_hosts_own_rule_is_red(suite):
    prefix = ovs_with_ofctl(suite, WIDENING_OFCTL.replace("br0", "br-int").replace("udp", "ip"))
    dumps = save(suite.folder / "dumps", files())
    options = (f"--replay={dumps}", f"--ovs={prefix}", "--metrics=own_pipelines")
    ran = suite.run(*options, command="gate")
    assert ran.status == 1, ran.output
    (check,) = ran.failed_checks
    (finding,) = check["walked"]["findings"]
    assert finding["detector"] == "megaflow"
    assert "nw_ttl" in finding["new_evidence"]
    assert sum("add-flow" in line for line in finding["commands"]) == 1
