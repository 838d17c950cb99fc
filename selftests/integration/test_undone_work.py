"""A tool that exits 0 and does nothing is fast, and must not pass for that."""

import pytest

from fabricbench.api import require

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


def test_an_operation_without_a_check_is_refused(suite, router):
    (router / "conftest.py").write_text(
        "from fabricbench.api import Operation\n"
        "class Unchecked(Operation):\n"
        "    def run(self, turn):\n"
        "        self.command('true')\n"
        "def pytest_fabricbench_register(registry):\n"
        "    registry.add_operation('unchecked', Unchecked)\n"
    )
    ran = suite.run(router, "--against=self", "--metrics=unchecked")
    assert ran.status == 4, ran.output
    assert "the operation unchecked has no check(turn)" in ran.said
