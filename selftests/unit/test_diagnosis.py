"""What is made of profiles, counters and settings. The right values are worked out by hand."""

import random
from collections import Counter

import pytest

from fabricbench.agent.drivers.link_settings import parse_queues
from fabricbench.agent.drivers.rule_listings import parse_iptables, parse_nftables
from fabricbench.diagnosis import kernel_options, settings, stacks
from fabricbench.diagnosis.counters import CounterDifference
from fabricbench.diagnosis.profiles import Profile, ProfileDifference
from fabricbench.diagnosis.ranking import rank
from fabricbench.diagnosis.stacks import Frame, Samples, Stack
from fabricbench.model.evidence import (
    Attributes,
    Configuration,
    Entry,
    Fill,
    Listing,
    Named,
    Observation,
    Recording,
)
from fabricbench.model.images import Kernel

HEALTHY = {"tcp_sendmsg": 400, "copy_user_generic": 400, "veth_xmit": 200}


def profile(samples, items=1000, counters=(), fills=(), drops=()):
    """A sample is a microsecond, and the one core is always busy."""
    counted = {
        Stack("sender", tuple(Frame(k, "kernel", True) for k in path.split("<"))): count
        for path, count in samples.items()
    }
    seconds, recording = sum(samples.values()) / 1e6, Recording(period_nanoseconds=1000)
    seen = Observation("packet", items, seconds, dict(counters), dict(fills), recording)
    return Profile(seen, Samples(Counter(counted), Counter(dict(drops))))


def texts(difference):
    return [each.text for each in difference.findings()]


def test_a_function_is_blamed_for_its_share_of_the_slowdown():
    # The same work for each packet, and 1 µs more: in equal times, half as many packets.
    slow = {k: n // 2 for k, n in HEALTHY.items()} | {"nft_do_chain": 375, "memcmp<nft_cmp": 125}
    difference = ProfileDifference("udp", [(profile(slow, 500), profile(HEALTHY))] * 2)
    assert texts(difference) == [
        "while profiled, udp takes 2.00 µs of CPU for each packet, was 1.00; 100% of the "
        "slowdown is in nftables: nft_do_chain (kernel) 75%, memcmp (kernel) 25%"
    ]
    ours, theirs = difference.folded()
    assert "sender;veth_xmit_[k] 200\n" in ours
    assert "sender;veth_xmit_[k] 200\n" in theirs
    flame = next(each for each in difference.flames() if each.name == "veth_xmit")
    assert (flame.cost, flame.reference_cost) == (0.1, 0.1)


def test_a_slowdown_that_is_spent_waiting_is_not_put_down_to_a_function():
    ours = profile(HEALTHY | {"tbf_dequeue": 200})
    waiting = Profile(
        Observation("packet", 1000, 0.011, {}, {}, ours.observation.recording), ours.samples
    )
    (text,) = texts(ProfileDifference("udp", [(waiting, profile(HEALTHY))] * 2))
    assert "; 2% of the slowdown is in queueing" in text


def test_a_function_that_a_kernel_renamed_is_not_blamed():
    renamed = {"tcp_sendmsg": 410, "rep_movs_alternative": 410, "veth_xmit": 200}
    assert ProfileDifference("tcp", [(profile(renamed), profile(HEALTHY))] * 2).functions == []


def test_noise_is_seldom_blamed_on_a_function():
    chance = random.Random(1)

    def noisy():
        means = [200 / n * chance.lognormvariate(0, 0.1) for n in range(1, 60)]
        return profile(
            {f"f{n}": max(0, round(chance.gauss(k, k**0.5))) for n, k in enumerate(means)}
        )

    found = [ProfileDifference("tcp", [(noisy(), noisy()) for _ in "ab"]) for _ in range(100)]
    assert sum(bool(each.functions) for each in found) <= 2
    assert "no function stands out from the noise" in texts(found[0])[0]


def test_perfs_output_gives_stacks_and_drops_and_leaves_out_the_agent():
    script = (
        "a; name 7    12 cpu: \n"
        "\tffffffffc0001000 nft_do_chain.part.0 (/lib/modules/6.1/kernel/nf_tables.ko.xz)\n"
        "\tffffffff81000000 ip_rcv ([kernel.kallsyms])\n"
        "\t           41000 [unknown] (/usr/sbin/ovs-vswitchd)\n"
        "\t               5 made_up ([unknown])\n\n"
        "python     2 cpu: \n\tffffffff81000000 ip_rcv ([kernel.kallsyms])\n\n"
        "  sender    13 skb:kfree_skb: skbaddr=0x1 location=ip_rcv+0x1 reason: NO_SOCKET\n"
    )
    found = stacks.parse(Recording(script, 1, {2: None}))
    (stack,) = found.stacks
    assert stack.folded == ["a: name ", "[ovs-vswitchd]", "ip_rcv_[k]", "nft_do_chain_[k]"]
    assert stack.function.where == "nf_tables"
    assert found.drops == {"NO_SOCKET in ip_rcv": 1}


def test_counters_are_compared_for_each_unit_of_traffic():
    overflows, timer = Named("right", "TcpExtListenOverflows"), Named("host", "OVS poll_timeouts")
    table = Named("left", "the conntrack table")
    ours = profile(HEALTHY, 200, {overflows: 50, timer: 90}, {table: Fill(99, 100)})
    theirs = profile(HEALTHY, 1000, {overflows: 1, timer: 90}, {table: Fill(3, 100)})
    assert texts(CounterDifference("udp", [(ours, theirs)])) == [
        "udp, counters per 1,000 packets: TcpExtListenOverflows 250, was 1.00 (in right)",
        "after udp, the conntrack table holds 99 of 100 entries, was 3 (in left)",
    ]


def link(place="left", **values):
    return Attributes("link", place, "eth0", values)


def rules(*entries):
    return Listing("rule", "left", "firewall rules", entries, is_ordered=True)


def differences(ours, theirs):
    """Each is a list of builds, and a build a list of settings."""
    return settings.differences(*([Configuration(k) for k in side] for side in (ours, theirs)))


def test_what_differs_between_builds_of_one_side_is_left_out_and_places_are_merged():
    ours = [[link(k, address=a + k, gso_max_size="9") for k in ("left", "right")] for a in "ab"]
    theirs = [[link(k, address=a + k, gso_max_size="64") for k in ("left", "right")] for a in "cd"]
    (found,) = differences(ours, theirs)
    assert found.briefly == "eth0 gso_max_size: 9, was 64 (in left, right)"


def test_the_same_rules_in_another_order_differ():
    a, b = Entry("a"), Entry("b")
    (found,) = differences([[rules(a, b)]] * 2, [[rules(b, a)]] * 2)
    assert "the order of firewall rules: a, where the old has b" in found.briefly


@pytest.mark.parametrize(("drops", "cause"), [(0, "nft_do_chain"), (5, "dropped")])
def test_of_several_changes_the_one_that_the_evidence_meets_comes_first(drops, cause):
    sysctl = Attributes("sysctl", "left", "sysctl", {"net.ipv4.tcp_sack": "0"})
    usual = Attributes("sysctl", "left", "sysctl", {"net.ipv4.tcp_sack": "1"})
    ours = [link(txqlen="1"), sysctl, rules(Entry("x\x1b[2J\ny", drops, drops))]
    found = differences([ours] * 2, [[link(txqlen="9"), usual, rules()]] * 2)
    pair = profile(HEALTHY | {"nft_do_chain": 500}), profile(HEALTHY)
    measured = [] if drops else list(ProfileDifference("udp", [pair] * 2).findings())
    inferred, observed = rank([], found, measured, ["udp"], are_defaults=False)
    assert inferred.startswith("the likely cause is the firewall rules in left, such as `x [2J y`")
    assert cause in " ".join(observed[:2])
    assert "tcp_sack" in observed[-1]


def test_rules_are_read_apart_from_their_counts():
    ruleset = (
        "table ip t {\n\tset s {\n\t\tsize 2\n\t\tflags dynamic\n\t\telements = { 1, 2 }\n\t}\n"
        "\tchain c {\n\t\ttype filter hook input priority filter; policy accept;\n"
        '\t\tcounter packets 7 bytes 70 accept comment "no drop, 5 packets 1 bytes 2"\n'
        "\t\tudp dport 9 counter packets 3 bytes 30 drop\n\t}\n}\n"
    )
    found, others = parse_nftables(ruleset)
    assert found == [
        Entry('ip t c: counter accept comment "no drop, 5 packets 1 bytes 2"', 7, 0),
        Entry("ip t c: udp dport 9 counter drop", 3, 3),
    ]
    assert others[0].note == "full"
    assert parse_iptables("*filter\n[4:40] -A INPUT -j DROP\n") == [
        Entry("-t filter -A INPUT -j DROP", 4, 4)
    ]


def test_a_queue_is_read_with_its_options():
    printed = (
        "qdisc netem dev eth0 root limit 1000 delay 20ms loss 1%\n"
        " Sent 900 bytes 9 pkt (dropped 2, overlimits 0 requeues 0) \n backlog 0b 0p requeues 0\n"
    )
    assert parse_queues(printed) == [
        Entry("netem dev eth0 root limit 1000 delay 20ms loss 1%", 9, 2)
    ]


def test_kernels_are_compared_on_their_networking_options(tmp_path):
    def kernel(release, tracking):
        part = f"# Networking options\n{tracking}\n# end of Networking options\n"
        (tmp_path / f"config-{release}").write_text(
            f"{part}CONFIG_SND={release}\nCONFIG_HZ={release}\n"
        )
        return Kernel(tmp_path / f"vmlinuz-{release}", tmp_path, release)

    ours, theirs = kernel("100", "CONFIG_NF_CT=m"), kernel("250", "# CONFIG_NF_CT is not set")
    (found,) = kernel_options.differences(ours, theirs)
    assert found.changes == ("CONFIG_HZ: 100, was 250", "CONFIG_NF_CT: m, was n")
