"""A tool that exits 0 and does nothing is fast, and must not pass for that."""

import pytest

from fabricbench.api import OPERATIONS, Operation, require

pytestmark = pytest.mark.apart
SMALL = ("--flows=500", "--ports=20", "--explain=never")


def test_an_ofctl_that_does_nothing_makes_the_gate_red(suite):
    prefix = suite.copy_of_ovs("idle")
    idle = 'case "$*" in -OOpenFlow15*dump-flows*|*mod-flows*) exit 0;; esac'
    script = suite.script(f'{idle}\nexec {require("ovs-ofctl")} "$@"')
    script.rename(prefix / "bin/ovs-ofctl")
    ran = suite.run(f"--ovs={prefix}", "--metrics=flow_dump,flow_modify", *SMALL, command="gate")
    assert ran.status == 1, ran.output
    details = {check["metric"]: check["detail"] for check in ran.failed_checks}
    assert "the work of flow_dump was not done; rules listed: 0," in details["flow_dump"]
    assert "rules with the new action: 0," in details["flow_modify"]
    assert "improved" not in ran.said


def test_every_bundled_operation_has_a_check():
    operations = [operation for area in OPERATIONS.values() for operation in area.values()]
    assert [operation for operation in operations if operation.check is Operation.check] == []
