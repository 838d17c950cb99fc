"""Diagnoses of real fabrics. selftests/system has one for every fault."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from selftests.common_options import VETH_ONLY

UDP_BOTH_WAYS = ("--against=tune=none", "--ip=4", "--metrics=udp")
UDP = (*UDP_BOTH_WAYS, "--directions=forward")
MARKUP = "<i>$(x)|*y*</i>"
EVERY_KIND_OF_SETTING = f"""set -e
case $FABRICBENCH_NODE in
left)
    ip link set eth0 gso_max_size 30000 txqueuelen 77 alias '{MARKUP}'
    ethtool -K eth0 rx-vlan-offload off
    ip route change 10.77.0.0/24 dev eth0 mtu 1400
    ip rule add from 192.0.2.9 table 9
    tc qdisc add dev eth0 root tbf rate 9gbit burst 1mb latency 7ms
    sysctl -qw net.ipv4.tcp_sack=0
    nft 'table ip t {{ chain c {{ type filter hook output priority 0;
        ip protocol udp counter comment "{MARKUP}"; }}; }}'
    ip link add '<b>;$x' type veth peer other;;
host)
    ovs-ofctl -O OpenFlow13 add-meter br1 meter=4,pktps,stats,band=type=drop,rate=9000000
    ovs-ofctl -O OpenFlow13 add-flow br1 priority=7,udp,actions=meter:4,normal
    ovs-vsctl set Open_vSwitch . other_config:max-idle=9000 -- set port to-left trunks=0,5;;
esac"""


def dropping_one_in(suite, packets):
    """Return a tune script that drops one of every so many UDP packets."""
    rule = f"meta l4proto udp numgen inc mod {packets} == 0 drop"
    return suite.script(
        f"nft 'table ip t {{ chain c {{ type filter hook input priority 0; {rule}; }}; }}'"
    )


def samples_in(function, folded):
    """Return how many samples of a file of folded stacks have that function on their stack."""
    return sum(int(line.split()[-1]) for line in folded.splitlines() if function in line)


def test_idle_rules_are_traced_to_the_function_that_walks_them_once_and_in_every_output(suite):
    bystander = suite.folder / "bystander"
    bystander.symlink_to(sys.executable)
    waking_often = "import time\nwhile True: time.sleep(0.0001)"
    options = (*UDP_BOTH_WAYS, "--tolerance=10%", "--junitxml=junit.xml")
    with subprocess.Popen([bystander, "-c", waking_often]) as process:
        try:
            ran = suite.run(*VETH_ONLY, suite.fault("idle_rules"), *options)
        finally:
            process.kill()
    (diagnosis,) = ran.results["diagnoses"]
    assert "firewall rules" in diagnosis["inferred"], ran.output
    assert "nft_do_chain" in diagnosis["functions"]
    assert ran.failed_checks
    for check in ran.failed_checks:
        assert check["reasons"][0] == f"Inferred: {diagnosis['inferred']}"

    pages = [(ran.folder / name).read_text() for name in ("summary.md", "report.html")]
    assert [text.count("The likely cause is") for text in (ran.output, *pages)] == [1, 1, 1]
    junit = ElementTree.parse(suite.folder / "junit.xml")
    assert "nft_do_chain" in junit.find(".//property[@name='diagnosis']").get("value")

    files = diagnosis["flame_graphs"][0]["files"]
    new = (ran.folder / files["subject"]).read_text()
    old = (ran.folder / files["reference"]).read_text()
    assert all(re.fullmatch(r".+;.+ \d+", line) for line in (new + old).splitlines())
    # A softirq of any namespace may interrupt the old side, and is then sampled as its work.
    assert samples_in("nft_do_chain_[k]", new) > 10 * samples_in("nft_do_chain_[k]", old)
    assert "bystander" not in new + old


@pytest.mark.apart
def test_every_kind_of_setting_is_compared_and_names_stay_text(suite):
    tune = f"--tune={suite.script(EVERY_KIND_OF_SETTING)}"
    ran = suite.one_bridge(tune, *UDP, "--tolerance=99%", "--explain=always")
    assert ran.status == 0, ran.output
    (diagnosis,) = ran.results["diagnoses"]
    settings = "\n".join(diagnosis["settings"])
    for expected in (
        "gso_max_size: 30000, was 65536",
        "txqlen: 77, was 1000",
        "rx-vlan-(offload|hw-parse): off, was on",
        "dev eth0 .*mtu 1400",
        "from 192.0.2.9 lookup 9",
        "tbf root rate 9Gbit burst .* lat 7ms",
        "tcp_sack: 0, was 1",
        rf'comment "{re.escape(MARKUP)}" \[[1-9][\d,]* packets',
        r"meter=4 pktps .*rate=9000000 \[[1-9]",
        r"priority=7,udp actions=meter:4,NORMAL \[[1-9]",
        "other_config:max-idle: 9000, was unset",
        "to-left trunks: 0,5",
        re.escape("<b>;$x"),
    ):
        assert re.search(expected, settings), expected
    assert diagnosis["inferred"] == ""
    for name in ("report.html", "summary.md"):
        assert not re.search(r"(?<!\\)<[ib]>", (ran.folder / name).read_text())


def why_there_is_no_profile(suite, wrapper):
    """Require a red gate and its cause under that wrapper. Return what the diagnosis lacks."""
    ran = suite.run(*VETH_ONLY, f"--tune={dropping_one_in(suite, 1)}", *UDP, before=wrapper)
    assert (ran.status, ran.outcomes) == (1, ["failed"]), ran.output
    (diagnosis,) = ran.results["diagnoses"]
    assert "firewall rules" in diagnosis["inferred"]
    (missing,) = diagnosis["missing"]
    return missing


@pytest.mark.apart
def test_without_perf_the_verdict_and_the_settings_stand(suite):
    assert "apt-get install linux-perf" in why_there_is_no_profile(suite, suite.without("perf"))


@pytest.mark.apart
@pytest.mark.parametrize(
    ("packets", "options", "status"), [(1, ["--explain=never"], 1), (10**9, [], 0)]
)
def test_nothing_is_profiled_if_not_asked_for_or_green(suite, packets, options, status):
    environment = suite.stand_in("perf", f"touch '{suite.folder}/profiled'")
    tune = f"--tune={dropping_one_in(suite, packets)}"
    ran = suite.run(*VETH_ONLY, tune, *UDP, "--tolerance=99%", *options, env=environment)
    assert (ran.status, ran.results["diagnoses"]) == (status, []), ran.output
    assert not (suite.folder / "profiled").exists()
