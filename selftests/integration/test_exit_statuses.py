"""What a user may really type, and must not be green for."""

import os
import re

import pytest

from conftest import FAULTS
from fabricbench.host.ovs_installation import find_ovs

pytestmark = pytest.mark.apart
HARM = FAULTS / "checksum_offload_off.sh"
BETWEEN = "between=netns://a,netns://b"
ONE_WAY = ("--directions=forward", "--ip=4", "--tolerance=99%")
VETH = ("-k", "namespace_link and veth-streams and not ovs")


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
    assert (ran.status, bool(re.search(f"ERROR: .*{message}", ran.output))) == (4, True), ran.output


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
        "    raise Inconclusive('inconclusive: too close')\n"
    )
    ran = suite.run("test_own.py", "--against=self")
    ranked = suite.call("compare", "test_own.py", "--gate", "--tunes", "none", HARM)
    assert (ran.status, ranked.returncode) == (1, 1)
    assert ("too close" in ran.said, "too close" in ranked.stdout) == (True, True)


def test_a_script_with_a_mistyped_command_is_an_error(suite):
    script = suite.script("ip-link set lo up\necho tuned")
    ran = suite.one_bridge(f"--tune={script}", "--against=tune=none", "--metrics=udp", *ONE_WAY)
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert "ip-link: not found" in ran.said


def test_a_metric_that_is_named_and_never_compared_is_red(suite):
    rule = "table ip t { chain c { type filter hook input priority 0; meta l4proto udp drop; }; }"
    both = (f"--tune={suite.script(f'nft {rule!r}')}", "--against=self")
    ran = suite.run(*VETH, *both, "--metrics=connect,udp", *ONE_WAY)
    assert (ran.status, ran.outcomes) == (1, ["passed"])
    assert "--metrics names udp, which was never compared." in ran.said


def test_a_wrapper_around_the_machines_switch_is_an_error(suite):
    prefix = suite.copy_of_ovs("new")
    suite.stand_in("new/bin/ovs-vswitchd", f'exec {find_ovs(None).switch} "$@"')
    ran = suite.one_bridge(f"--ovs={prefix}", "--against=ovs=/usr", "--profile=smoke")
    assert (ran.status, "which lies outside it" in ran.said) == (1, True), ran.output


@pytest.fixture(scope="module")
def smoke(module_suite):
    """Under sudo in a CI job, into a folder that holds another program's log."""
    script = module_suite.script('echo "$GIT_URL" >&2')
    (logs := module_suite.folder / "run 1/logs").mkdir(parents=True)
    (logs / "theirs.log").touch()
    url = "https://ci:glpat-0123456789@git.example/ovs.git"
    job = {"JENKINS_URL": "https://ci.example", "GIT_URL": url, "SUDO_UID": "77", "SUDO_GID": "77"}
    given = (f"--tune={script}", f"--label=repo={url}", f"--junitxml={logs.parent}/junit.xml")
    return module_suite.run(
        *VETH, *given, "--against=self", "--profile=smoke", env=os.environ | job
    )


def test_a_smoke_comparison_says_that_speed_was_not_judged(smoke):
    for said in (smoke.output, (smoke.folder / "summary.md").read_text()):
        assert ("speed was not judged" in said, "PASS" in said) == (True, False), said


def test_no_file_holds_a_credential(smoke):
    files = [each for each in smoke.folder.rglob("*") if each.is_file()]
    assert {"pytest.html", "results.json", "junit.xml"} <= {each.name for each in files}
    assert [each.name for each in files if "0123456789" in each.read_text()] == []


def test_only_the_runs_own_files_change_their_owner(smoke):
    kept = {each.name for each in smoke.folder.rglob("*") if each.stat().st_uid != 77}
    assert kept == {"logs", "theirs.log"}
