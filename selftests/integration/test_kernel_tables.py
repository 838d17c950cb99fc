"""The kernel's tables, on this machine's kernel. No test here depends on a speed."""

from pathlib import Path

import pytest

from fabricbench.agent.operations.tables.kinds import TABLES
from fabricbench.api import require
from fabricbench.model.workloads import Load
from topologies.namespace_link import veth

pytestmark = pytest.mark.apart
MANUAL = (Path(__file__).parents[2] / "docs/kernel-tables.md").read_text()


def measure_all(bench):
    """Return the figures of all tables, and the symptom of each that could not be measured."""
    bench.fabric(veth())
    taken = bench.sampler.sample(bench.protocol(Load(name, "operation") for name in TABLES))
    figures = {}
    for reading in taken.readings.values():
        figures |= reading.values
    return figures, {load.workload: symptom for (_, load), symptom in taken.deaths.items()}


def test_each_table_is_filled_consulted_and_emptied(workbench):
    figures, lacking = measure_all(workbench)
    # A kernel without modules may lack the actions of tc.
    assert {name: why for name, why in lacking.items() if "TC action" not in why} == {}
    for name in TABLES.keys() - lacking.keys():
        assert figures[f"{name}_fill"] > 0
        assert (f"{name}_packet" in figures) == TABLES[name].has_packets


def test_the_manual_has_each_table():
    marked = (f"`{name}`{'' if table.has_packets else '*'}" for name, table in TABLES.items())
    assert [name for name in marked if name not in MANUAL] == []


@pytest.mark.parametrize("idle_for", ["add", "del"])
def test_a_tool_that_skips_its_work_is_red(suite, idle_for):
    real = require("ipset")
    is_new = f"{real} list new-side >/dev/null 2>&1"
    is_large = f'[ "$(grep -c ^{idle_for} "$3")" -gt 100 ]'
    idle = f'[ "$1" = restore ] && {is_large} && {is_new} && exit 0'
    environment = suite.stand_in("ipset", f'{idle}\nexec {real} "$@"')
    marking = suite.script(f"{real} create new-side hash:ip")
    options = (f"--tune={marking}", "--metrics=ipset_addresses", "--explain=never")
    ran = suite.run(*options, command="gate", env=environment)
    assert ran.status == 1, ran.output
    assert "the work of ipset_addresses was not done" in ran.said
