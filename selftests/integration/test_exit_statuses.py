"""A command that a user may really type, and that compares less than it seems to, is red."""

import os
import re

import pytest

from conftest import FAULTS
from fabricbench.host.ovs_installation import find_ovs
from selftests.common_options import ONE_WAY, VETH_ONLY

pytestmark = pytest.mark.apart
HARM = FAULTS / "checksum_offload_off.sh"
BETWEEN = "between=netns://a,netns://b"
PASSES_ANY_SPEED = "--tolerance=99%"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([f"--tune={HARM}", f"--against=tune={FAULTS}/../faults/{HARM.name}"], "--against self"),
        (["--against=ovs=/usr"], "with itself.*--against self"),
        ([f"--{BETWEEN}", f"--against={BETWEEN}"], "with itself.*--against self"),
        (["--against=self", "--profile=smoke", "--gate"], "smoke judges no speed"),
        (["--against=self", "-k", "ovs_chain or namespace_lnik"], "'namespace_lnik' matches no"),
        (["--against=self", "-k", "ovs_chain or floor"], "'floor' matches no test that"),
        (["-k", "ovs_chain", "-knamespace_link"], "-k is given 2 times"),
        (["--dport=22,65536"], "65536 is out of range"),
        (["--dport=1-1024"], "up to 16 ports"),
        (["--accepted=/dev/null"], "add --baseline=FOLDER"),
    ],
)
def test_what_would_compare_less_than_was_asked_is_refused(suite, arguments, message):
    ran = suite.run(*arguments, timeout=120)
    assert ran.status == 4, ran.output
    assert re.search(f"ERROR: .*{message}", ran.output), ran.output


def test_repeated_lists_add_up(suite):
    lists = ("--bridges", "2", "--bridges=9", "--metrics=udp", "--metrics", "tcp")
    listed = suite.call("run", "-k", "ovs_chain", *lists, "--collect-only", "-q").stdout
    assert {*re.findall(r"bridges_\d+|udp|tcp", listed)} == {"bridges_2", "bridges_9", "udp", "tcp"}


def test_an_inconclusive_comparison_is_red_without_the_gate(suite):
    (suite.folder / "test_own.py").write_text(
        "import pytest\n"
        "from fabricbench.errors import Inconclusive\n"
        "@pytest.mark.change\n"
        "def test_close_call(bench):\n"
        "    raise Inconclusive('too close')\n"
    )
    ran = suite.run("test_own.py", "--against=self")
    ranked = suite.call("compare", "test_own.py", "--gate", "--tunes", "none", HARM)
    assert (ran.status, ranked.returncode) == (1, 1)
    assert "too close" in ran.said
    assert "too close" in ranked.stdout


def test_a_script_with_a_mistyped_command_is_an_error(suite):
    script = suite.script("ip-link set lo up\necho tuned")
    ran = suite.one_bridge(
        f"--tune={script}", "--against=tune=none", "--metrics=udp", *ONE_WAY, PASSES_ANY_SPEED
    )
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert "ip-link: not found" in ran.said


def test_a_metric_that_is_named_and_never_compared_is_red(suite):
    rule = "table ip t { chain c { type filter hook input priority 0; meta l4proto udp drop; }; }"
    drop_udp = suite.script(f"nft '{rule}'")
    on_both_sides = (f"--tune={drop_udp}", "--against=self")
    ran = suite.run(*VETH_ONLY, *on_both_sides, "--metrics=connect,udp", *ONE_WAY, PASSES_ANY_SPEED)
    assert (ran.status, ran.outcomes) == (1, ["passed"])
    assert "--metrics names udp, which was never compared." in ran.said


def test_a_wrapper_around_the_machines_switch_is_an_error(suite):
    prefix = suite.copy_of_ovs("new")
    suite.stand_in("new/bin/ovs-vswitchd", f'exec {find_ovs(None).switch} "$@"')
    ran = suite.one_bridge(f"--ovs={prefix}", "--against=ovs=/usr", "--profile=smoke")
    assert ran.status == 1, ran.output
    assert "which lies outside it" in ran.said, ran.output


@pytest.fixture(scope="module")
def smoke(module_suite):
    """Compare with the smoke profile under sudo in a CI job that has a token in its variables.

    The results folder already holds another program's log.
    """
    leaky_script = module_suite.script('echo "$GIT_URL" >&2')
    logs = module_suite.folder / "run 1/logs"
    logs.mkdir(parents=True)
    (logs / "theirs.log").touch()
    url = "https://ci:glpat-0123456789@git.example/ovs.git"
    job = {"JENKINS_URL": "https://ci.example", "GIT_URL": url, "SUDO_UID": "77", "SUDO_GID": "77"}
    leaks = (f"--tune={leaky_script}", f"--label=repo={url}", f"--junitxml={logs.parent}/junit.xml")
    return module_suite.run(
        *VETH_ONLY, *leaks, "--against=self", "--profile=smoke", env=os.environ | job
    )


def test_a_smoke_comparison_says_that_speed_was_not_judged(smoke):
    for text in (smoke.output, (smoke.folder / "summary.md").read_text()):
        assert "speed was not judged" in text, text
        assert "PASS" not in text, text


def test_no_file_holds_a_credential(smoke):
    files = [file for file in smoke.folder.rglob("*") if file.is_file()]
    assert {"pytest.html", "results.json", "junit.xml"} <= {file.name for file in files}
    assert [file.name for file in files if "0123456789" in file.read_text()] == []


def test_only_the_runs_own_files_change_their_owner(smoke):
    not_handed_over = {path.name for path in smoke.folder.rglob("*") if path.stat().st_uid != 77}
    assert not_handed_over == {"logs", "theirs.log"}
