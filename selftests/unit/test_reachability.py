"""What is tried, how two sides' differences are judged, and the names that they get."""

from dataclasses import replace
from ipaddress import ip_address
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.errors import BadInput
from fabricbench.model.options import Options
from fabricbench.model.plan import Plan
from fabricbench.model.reachability import Attempt
from fabricbench.model.target import Target
from fabricbench.plugin.port_options import read_expectations, read_ports
from fabricbench.reachability.attempts import choose_attempts, paths_of
from fabricbench.reachability.judging import Comparison
from fabricbench.reachability.narrowing import narrowed
from fabricbench.reachability.rules import Named, named_by
from topologies.linux_node import Interfaces, linux_node

NODE = linux_node(3, Interfaces())
WHOLE = NODE.with_all_paths()


def plan_of(**options):
    typed = Options(against=("self",), **options)
    tcp_ports, udp_ports = read_ports(typed)
    target = Target("kernel", ports=tcp_ports, udp_ports=udp_ports)
    return Plan(target, limits=None, expectations=read_expectations(typed))


def tried_by(plan, senders=()):
    return choose_attempts(WHOLE, Named([], [], list(map(ip_address, senders))), plan).attempts


def reached(closed_on_new, closed_on_old=lambda attempt: False, senders=(), **options):
    plan = plan_of(**options)
    tried = tried_by(plan, senders)
    new = {attempt for attempt in tried if not closed_on_new(attempt)}
    old = {attempt for attempt in tried if not closed_on_old(attempt)}
    return Comparison(paths_of(WHOLE), tried, new, old, plan).reached(0)


def is_ssh(attempt):
    return attempt[:3] == ("to_node", "tcp", 22)


def all_but_https_and_dns(attempt):
    is_admitted = attempt[1:3] in (("tcp", 443), ("udp", 53))
    return attempt.path.startswith("overlay") or (attempt.path == "to_node" and not is_admitted)


@pytest.mark.parametrize(
    ("text", "tcp", "udp"),
    [
        ("443,80", (80, 443), (80, 443)),
        ("tcp/443,udp/53", (443,), (53,)),
        ("TCP/443; UDP / 53 8080", (443, 8080), (53, 8080)),
        ("443/tcp,53/udp", (443,), (53,)),
        ("tcp:80-82", (80, 81, 82), ()),
    ],
)
def test_dport_takes_a_protocol_for_each_port(text, tcp, udp):
    assert read_ports(Options(dport=text)) == (tcp, udp)


@pytest.mark.parametrize("text", ["", "udp/53", "sctp/9", "tcp/", "tcp/https", "tcp/1-17", "tcp/0"])
def test_a_bad_dport_is_refused(text):
    with pytest.raises(BadInput, match="--dport"):
        read_ports(Options(dport=text))


@pytest.mark.parametrize(
    "text", ["", "to_node:", "to_node:ssh", "icmp/8", "a:tcp/x", "a@b", ":tcp"]
)
def test_a_bad_name_is_refused(text):
    with pytest.raises(BadInput, match="--expect-closed"):
        plan_of(expect_closed=text)


@pytest.mark.parametrize(
    ("is_closed", "name"),
    [
        (is_ssh, "to_node:tcp/22"),
        (lambda each: is_ssh(each) and each.ip == 6, "to_node:tcp6/22"),
        (lambda each: is_ssh(each) and not each.source, "to_node:tcp/22@others"),
        (lambda each: each.path == "to_node" and each.source, "to_node@listed"),
        (lambda each: each.path == "to_node" and each.source == "192.0.2.9", "to_node@192.0.2.9"),
        (lambda each: each.path == "hairpin", "hairpin"),
        (lambda each: each.path == "hairpin" and each.ip == 6, "hairpin:ipv6"),
        (lambda each: each[:2] == ("service", "udp"), "service:udp"),
    ],
)
def test_what_closes_has_one_short_name(is_closed, name):
    found = reached(is_closed, senders=["192.0.2.9", "203.0.113.7"])
    assert (found.closed, found.holds) == ((name,), False)


def test_what_opens_is_a_failure_too_also_under_dport():
    assert reached(lambda _: False, is_ssh).opened == ("to_node:tcp/22",)
    assert not reached(lambda _: False, is_ssh, dport="443").holds
    assert reached(lambda _: False, is_ssh, dport="22").holds


SOME_ATTEMPTS = [
    Attempt(path, *service, ip, source)
    for path, service, (ip, source) in product(
        ("to_node", "service"),
        [("icmp", 0), ("udp", 53), *(("tcp", port) for port in (21, 22, 23, 80, 443))],
        ((4, ""), (6, ""), (4, "192.0.2.9"), (6, "2001:db8::9")),
    )
]


@given(st.sets(st.sampled_from(SOME_ATTEMPTS)), st.sets(st.sampled_from(SOME_ATTEMPTS)))
def test_a_change_passes_once_its_printed_names_are_declared(new, old):
    def compared(plan):
        return Comparison(paths_of(WHOLE), SOME_ATTEMPTS, new, old, plan).reached(0)

    found = compared(plan_of())
    assert found.holds == (new == old)
    closed, opened = ",".join(found.closed) or None, ",".join(found.opened) or None
    assert compared(plan_of(expect_closed=closed, expect_open=opened)).holds


def test_a_declaration_excuses_nothing_else_and_must_come_true():
    def also_smtp(attempt):
        return is_ssh(attempt) or attempt[:3] == ("to_node", "tcp", 25)

    assert reached(also_smtp, expect_closed="to_node:tcp/22").closed == ("to_node:tcp/25",)
    only_ipv4 = reached(lambda each: is_ssh(each) and each.ip == 4, expect_closed="to_node:tcp/22")
    assert (only_ipv4.not_closed, only_ipv4.holds) == (("to_node:tcp6/22",), False)
    assert reached(is_ssh, is_ssh, expect_open="to_node:tcp/22").not_opened == ("to_node:tcp/22",)


def test_the_narrower_of_two_declarations_holds():
    admitted = "to_node:tcp/443,to_node:udp/53"
    closed = "to_node,overlay,overlay_in"
    assert reached(all_but_https_and_dns, expect_closed=closed, expect_open=admitted).holds


def test_dport_must_stay_open_and_what_else_closes_is_listed():
    found = reached(all_but_https_and_dns, dport="tcp/443,udp/53")
    assert found.holds
    assert {"to_node:tcp/22", "overlay"} <= set(found.closed_beside_dport)
    assert "to_node:udp/443" in reached(all_but_https_and_dns, dport="443").closed


def test_a_tunnel_is_excused_only_with_its_own_port():
    assert not reached(lambda each: each.path == "overlay", dport="tcp/443").holds
    assert not reached(all_but_https_and_dns, dport="tcp/443,udp/4789").holds


NFT_SET = "\tset s {{\n\t\ttype {}\n\t\tflags interval\n\t\telements = {{ {},\n\t\t {} }}\n\t}}"


@pytest.mark.parametrize(
    ("rule", "ports"),
    [
        ("tcp dport 8443 accept", [8443]),
        ('udp dport != { 7, 100-200 } drop comment "ticket 99"', [7, 99, 100, 200, 201]),
        ("tcp dport vmap { 25 : jump mail-2 }", [25]),
        ("ip daddr . tcp dport { 10.0.0.1 . 993 } accept", [993]),
        (NFT_SET.format("inet_service", 21, 990), [21, 990]),
        ("-A INPUT -p tcp -m multiport --dports 20,30:40 -j DROP", [20, 29, 30, 40, 41]),
        ("priority=5,tcp,tp_dst=636 actions=drop", [636]),
        ("priority=5,tcp,tp_dst=0x400/0xff00 actions=drop", [1023, 1024, 1279, 1280]),
        ("udp sport 1000 drop", []),
    ],
)
def test_the_ports_of_a_rule_are_tried(rule, ports):
    assert named_by([rule, ""]).ports_that_differ == ports
    assert named_by([rule, rule]).other_ports == ports


@pytest.mark.parametrize(
    ("rule", "senders"),
    [
        ("ip saddr 192.0.2.0/24 ip daddr 198.51.100.1 accept", {"192.0.2.254"}),
        ("ip6 saddr { 2001:db8::1, fe80::/10 } drop", {"2001:db8::1"}),
        ("-A INPUT ! -s 203.0.113.7/32 -j DROP", {"203.0.113.7"}),
        (NFT_SET.format("ipv4_addr", "192.0.2.1", "127.0.0.0/8"), {"192.0.2.1"}),
    ],
)
def test_the_senders_of_a_rule_are_tried(rule, senders):
    assert set(map(str, named_by([rule, ""]).senders)) == senders


def test_the_one_port_that_a_long_list_has_gained_comes_first():
    listed = ", ".join(map(str, range(1000, 3000, 2)))
    rules = [f"tcp dport {{ {listed}{more} }} drop" for more in (", 9999", "")]
    assert named_by(rules).ports_that_differ[0] == 9999


def open_part(is_closed, **options):
    plan = plan_of(**options)
    tried = set(tried_by(plan))
    usable = {attempt for attempt in tried if not is_closed(attempt)}
    return narrowed(NODE, usable, tried, plan.target)


def test_a_node_on_which_all_is_open_is_measured_whole():
    assert open_part(lambda _: False) == replace(NODE, has_traffic_check=False)


@pytest.mark.parametrize("options", [{}, {"dport": "tcp/443,udp/53"}])
def test_a_firewalled_node_is_measured_on_its_open_paths_and_ports(options):
    part = open_part(all_but_https_and_dns, **options)
    assert {path.name for path in NODE.paths} - {path.name for path in part.paths} == {"overlay"}
    permit = part.permit("to_node")
    assert (permit.ports, permit.udp_ports, permit.has_only_those) == ((443,), (53,), True)


def test_nothing_is_measured_without_tcp():
    assert open_part(lambda attempt: attempt.protocol == "tcp") is None
