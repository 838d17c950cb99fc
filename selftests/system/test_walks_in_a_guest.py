"""The walk of the kernel datapath, on the kernel that FABRICBENCH_TEST_KERNEL names."""

from random import Random

import pytest

from fabricbench.walks.catalog import WALKS
from fabricbench.walks.declared import Declared
from fabricbench.walks.detectors import Key, figures_of, worse_keys
from fabricbench.walks.steps import rule
from selftests.system.test_operations_in_a_guest import local_plan, pytestmark  # noqa: F401
from selftests.unequal_pair import UnequalPair

DELIVERED = Key("delivery", "packets sent by p2")


@pytest.fixture
def scripts(workbench):
    declared = Declared.read(UnequalPair(workbench).run(Declared.QUESTIONS).new)
    return {each.name: each for each in WALKS["kernel_datapath"].scripts(declared, Random(1))}


def test_the_kernel_forwards_the_packets_of_the_pipelines(workbench, scripts):
    script = scripts["pipelines 1"]
    transcript = UnequalPair(workbench).run(script).new
    assert figures_of(script, transcript)[DELIVERED].value > 500
    listings = [answer.text for answer in transcript.answers if "ufid:" in answer.text]
    assert "in_port(inner1)" in "".join(listings)


def test_packets_that_the_kernel_no_longer_delivers_look_worse(workbench, scripts):
    whole = scripts["IPv4 without NAT"]
    script = whole.keeping(at for at, step in enumerate(whole.work) if step.part in ("", "web"))
    pair = UnequalPair(workbench, steps=(rule("priority=60000,in_port=2,actions=drop"),))
    new, old = (figures_of(script, transcript) for transcript in pair.run(script))
    assert Key("delivery", "packets sent by p1") in worse_keys(new, old)
