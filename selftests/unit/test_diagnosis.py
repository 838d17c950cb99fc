"""What a diagnosis makes of profiles, counters and settings, on evidence that is made up."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from fabricbench.agent.drivers.link_settings import parse_queues
from fabricbench.agent.drivers.rule_listings import parse_iptables, parse_nftables
from fabricbench.claims import reasons
from fabricbench.diagnosis import flames, kernel_options, settings, stacks, topics
from fabricbench.diagnosis.counters import CounterDifference
from fabricbench.diagnosis.profiles import Pair, Profile, ProfileDifference
from fabricbench.diagnosis.ranking import rank
from fabricbench.diagnosis.stacks import Frame, Samples, Stack
from fabricbench.model.causes import (
    BlamedPart,
    ChangedFact,
    DropSite,
    Measured,
    MeasuredCause,
    NothingBlamed,
    Topic,
)
from fabricbench.model.evidence import (
    CONNTRACK_TABLE,
    Attributes,
    Configuration,
    CounterName,
    Entry,
    Fill,
    Listing,
    Missing,
    Observation,
    Obstacle,
    Recording,
)
from fabricbench.model.images import Kernel
from fabricbench.report import causes, changed_settings, wording

HEALTHY = {"tcp_sendmsg": 400, "copy_user_generic": 400, "veth_xmit": 200}
TCP, UDP = Measured("tcp"), Measured("udp")


def profile(samples, items=1000, counters=(), fills=(), drops=()):
    """Return a profile of one busy core, in which each sample is a microsecond.

    The keys of `samples` are stacks, written as `callee<caller`.
    """
    counted = Counter()
    for path, count in samples.items():
        frames = tuple(Frame(name, "kernel", is_kernel=True) for name in path.split("<"))
        counted[Stack("sender", frames)] = count
    seconds = sum(samples.values()) / 1e6
    recording = Recording(period_nanoseconds=1000)
    observation = Observation("packet", items, seconds, dict(counters), dict(fills), recording)
    return Profile(observation, Samples(counted, Counter(dict(drops))))


def twice(new, old):
    """Return two repeats with the same profiles."""
    return [Pair(new, old), Pair(new, old)]


def observed_in(difference):
    return [finding.observed for finding in difference.findings()]


def lines_of(difference):
    return [causes.of_observed(observed) for observed in observed_in(difference)]


def test_a_function_is_blamed_for_its_share_of_the_slowdown():
    # Each packet takes the same work and 1 µs more, so half as many pass in the same time.
    slow = {function: count // 2 for function, count in HEALTHY.items()}
    slow |= {"nft_do_chain": 375, "memcmp<nft_cmp": 125}
    pairs = twice(profile(slow, items=500), profile(HEALTHY))
    assert lines_of(ProfileDifference(UDP, pairs)) == [
        "while profiled, udp takes 2.00 µs of CPU for each packet, was 1.00; 100% of the "
        "slowdown is in nftables: nft_do_chain (kernel) 75%, memcmp (kernel) under nft_cmp 25%"
    ]
    new_stacks, old_stacks = flames.folded(pairs)
    assert "sender;veth_xmit_[k] 200\n" in new_stacks
    assert "sender;veth_xmit_[k] 200\n" in old_stacks
    (box,) = (box for box in flames.boxes(pairs) if box.name == "veth_xmit")
    assert (box.cost, box.reference_cost) == (0.1, 0.1)


def test_a_slowdown_that_is_spent_waiting_is_not_put_down_to_a_function():
    busy = profile(HEALTHY | {"tbf_dequeue": 200})
    waiting = Profile(replace(busy.observation, seconds=0.011), busy.samples)
    (blamed,) = observed_in(ProfileDifference(UDP, twice(waiting, profile(HEALTHY))))
    assert blamed.part is Topic.QUEUEING
    assert blamed.share == pytest.approx(0.02)


def test_a_function_that_a_kernel_renamed_is_not_blamed():
    renamed = profile({"tcp_sendmsg": 410, "rep_movs_alternative": 410, "veth_xmit": 200})
    (observed,) = observed_in(ProfileDifference(TCP, twice(renamed, profile(HEALTHY))))
    assert isinstance(observed, NothingBlamed)


def test_noise_is_seldom_blamed_on_a_function():
    chance = random.Random(1)

    def noisy():
        means = [200 / rank * chance.lognormvariate(0, 0.1) for rank in range(1, 60)]
        counts = [max(0, round(chance.gauss(mean, mean**0.5))) for mean in means]
        return profile({f"f{number}": count for number, count in enumerate(counts)})

    differences = [
        ProfileDifference(TCP, [Pair(noisy(), noisy()), Pair(noisy(), noisy())]) for _ in range(100)
    ]
    verdicts = [observed_in(difference)[0] for difference in differences]
    assert sum(isinstance(verdict, BlamedPart) for verdict in verdicts) <= 2
    assert "no function stands out from the noise" in lines_of(differences[0])[0]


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
    samples = stacks.parse(Recording(script, 1, roles={2: None}))
    (stack,) = samples.stacks
    assert stack.folded == ("a: name ", "[ovs-vswitchd]", "ip_rcv_[k]", "nft_do_chain_[k]")
    assert stack.function.file == "nf_tables"
    assert samples.drops == {DropSite("NO_SOCKET", "ip_rcv"): 1}


@pytest.mark.parametrize("reason", ["0x30005", "0x20005"])
def test_a_drop_of_the_kernel_datapath_has_one_name_on_any_kernel(reason):
    line = f"gen 7 skb:kfree_skb: skbaddr=0x1 location=do_execute_actions+0x4 reason: {reason}\n"
    (site,) = stacks.parse(Recording(script=line)).drops
    assert site == DropSite("OVS_DROP_METER", "do_execute_actions")
    assert topics.of_drop(site) is Topic.OVS_METERS


def test_counters_are_compared_for_each_unit_of_traffic():
    overflows = CounterName("right", "TcpExtListenOverflows")
    timer = CounterName("host", "poll_timeouts", "ovs")
    table = CounterName("left", CONNTRACK_TABLE)
    filtered = {DropSite("NETFILTER_DROP", "nf_hook_slow"): 20}
    new = profile(HEALTHY, 200, {overflows: 50, timer: 90}, {table: Fill(99, 100)}, filtered)
    old = profile(HEALTHY, 1000, {overflows: 1, timer: 90}, {table: Fill(3, 100)})
    difference = CounterDifference(UDP, [Pair(new, old)])
    assert lines_of(difference) == [
        "udp, drops per 1,000 packets: NETFILTER_DROP in nf_hook_slow 100, was 0",
        "udp, counters per 1,000 packets: TcpExtListenOverflows 250, was 1.00 (in right)",
        "after udp, the conntrack table holds 99 of 100 entries, was 3 (in left)",
    ]
    pointed_to = [finding.topic for finding in difference.findings()]
    assert pointed_to == [Topic.NFTABLES, Topic.LISTEN_QUEUE, Topic.CONNTRACK]


def test_upcalls_that_no_setting_explains_point_to_megaflows_or_to_the_new_version():
    translations = CounterName("host", "xlate_actions", "ovs")
    pair = Pair(profile(HEALTHY, counters={translations: 900}), profile(HEALTHY))
    findings = list(CounterDifference(UDP, [pair]).findings())
    cause, (observed,) = rank([], [], findings, [UDP], are_defaults=False)
    assert "megaflows may be off" in causes.of_cause(cause)
    assert "OVS xlate_actions 900, was 0 (in host)" in causes.of_observed(observed)
    version = ChangedFact("ovs", "3.6", "3.5")
    cause, _ = rank([version], [], findings, [UDP], are_defaults=True)
    assert cause == MeasuredCause(Topic.OVS_SLOW_PATH, (version,))


def test_cpu_is_compared_for_each_item_and_not_by_busy_cores():
    new = {"cpu_ns_per_byte": 3, "cpu_sender": 0.25, "cpu_switch": 0.5, "retransmits": 15}
    old = {"cpu_ns_per_byte": 2, "cpu_sender": 0.5, "cpu_switch": 0.5, "retransmits": 0}
    lines = [causes.of_reason(reason, "baseline") for reason in reasons.changed_counts(new, old)]
    assert lines == [
        "CPU ns per byte: 3.00, baseline 2.00",
        "switch CPU ns per byte: 2.00, baseline 1.00",
    ]


def link(place="left", **values):
    return Attributes("link", place, "eth0", values)


def rules(*entries):
    return Listing("rule", "left", "firewall rules", entries, is_ordered=True)


def sysctl(key, value):
    return Attributes("sysctl", "left", "sysctl", {key: value})


def differences(new, old):
    """Compare two sides that each have the same list of settings in two repeats."""
    return settings.differences([Configuration(new)] * 2, [Configuration(old)] * 2)


def test_what_differs_between_repeats_of_one_side_is_left_out_and_places_are_merged():
    def repeat(random_part, gso_max_size):
        return Configuration(
            [
                link(place, address=random_part + place, gso_max_size=gso_max_size)
                for place in ("left", "right")
            ]
        )

    new, old = [repeat("a", "9"), repeat("b", "9")], [repeat("c", "64"), repeat("d", "64")]
    (setting,) = settings.differences(new, old)
    assert changed_settings.briefly(setting) == "eth0 gso_max_size: 9, was 64 (in left, right)"


def test_the_same_rules_in_another_order_differ():
    a, b = Entry("a"), Entry("b")
    (setting,) = differences([rules(a, b)], [rules(b, a)])
    assert changed_settings.briefly(setting) == (
        "the order of firewall rules: a, where the old has b (in left)"
    )


def test_a_key_with_a_colon_is_named_whole():
    new = Attributes("ovs", "host", "OVS", {"other_config:max-idle": "500"})
    (setting,) = differences([new], [replace(new, values={})])
    assert changed_settings.title(setting) == "OVS other_config:max-idle in host"
    assert "max-idle: 500, was unset" in changed_settings.briefly(setting)


@pytest.mark.parametrize(("drops", "evidence"), [(0, "nft_do_chain"), (5, "dropped")])
def test_of_several_changes_the_one_that_the_evidence_meets_comes_first(drops, evidence):
    rule = Entry("x\x1b[2J\ny", hits=drops, drops=drops)
    new = [link(txqlen="1"), sysctl("net.ipv4.tcp_sack", "0"), rules(rule)]
    old = [link(txqlen="9"), sysctl("net.ipv4.tcp_sack", "1"), rules()]
    measured = []
    if not drops:
        pairs = twice(profile(HEALTHY | {"nft_do_chain": 500}), profile(HEALTHY))
        measured = list(ProfileDifference(UDP, pairs).findings())
    cause, observed = rank([], differences(new, old), measured, [UDP], are_defaults=False)
    lines = [causes.of_observed(observation) for observation in observed]
    assert causes.of_cause(cause).startswith(
        "the likely cause is the firewall rules in left, such as `x [2J y`"
    )
    assert evidence in " ".join(lines[:2])
    assert "tcp_sack" in lines[-1]


@pytest.mark.parametrize("label", ["eth0", "checksum mtu ecn multicast tcp_wmem udp-"])
@pytest.mark.parametrize(("form", "key"), [("unconstrained", "tcp_wmem"), ("quiet", "txqlen")])
def test_the_cause_does_not_depend_on_any_wording(monkeypatch, label, form, key):
    """Only at full speed does TCP feel its window, which then outweighs a link's setting."""
    monkeypatch.setattr(wording, "traffic", lambda *_: label)
    monkeypatch.setattr(causes, "TOPICS", dict.fromkeys(Topic, label))
    new = [link(txqlen="1"), sysctl("net.ipv4.tcp_wmem", "1")]
    old = [link(txqlen="9"), sysctl("net.ipv4.tcp_wmem", "9")]
    changed = [replace(setting, name=label, places=(label,)) for setting in differences(new, old)]
    failed = [Measured("tcp", form), UDP]
    cause, _ = rank([], changed, [], failed, are_defaults=False)
    assert cause.setting.changes[0].key.endswith(key)


def test_every_topic_and_obstacle_has_words():
    assert causes.TOPICS.keys() == set(Topic)
    assert causes.OBSTACLES.keys() == set(Obstacle)


def test_rules_are_read_apart_from_their_counts():
    ruleset = (
        "table ip t {\n\tset s {\n\t\tsize 2\n\t\tflags dynamic\n\t\telements = { 1, 2 }\n\t}\n"
        "\tchain c {\n\t\ttype filter hook input priority filter; policy accept;\n"
        '\t\tcounter packets 7 bytes 70 accept comment "no drop, 5 packets 1 bytes 2"\n'
        "\t\tudp dport 9 counter packets 3 bytes 30 drop\n\t}\n}\n"
    )
    parsed_rules, sets_and_chains = parse_nftables(ruleset)
    assert parsed_rules == [
        Entry('ip t c: counter accept comment "no drop, 5 packets 1 bytes 2"', 7, 0),
        Entry("ip t c: udp dport 9 counter drop", 3, 3),
    ]
    assert sets_and_chains[0].is_full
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
        section = f"# Networking options\n{tracking}\n# end of Networking options\n"
        configuration = f"{section}CONFIG_SND={release}\nCONFIG_HZ={release}\n"
        (tmp_path / f"config-{release}").write_text(configuration)
        return Kernel(tmp_path / f"vmlinuz-{release}", tmp_path, release)

    new, old = kernel("100", "CONFIG_NF_CT=m"), kernel("250", "# CONFIG_NF_CT is not set")
    options = kernel_options.compare(new, old)
    assert changed_settings.briefly(options) == "CONFIG_HZ: 100, was 250; CONFIG_NF_CT: m, was n"
    (tmp_path / "config-250").unlink()
    assert kernel_options.compare(new, old) == Missing(
        Obstacle.NO_KERNEL_CONFIGURATION, str(tmp_path / "config-250")
    )
