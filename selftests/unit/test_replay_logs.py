"""Operators dump by table, through pipes and with failures. Only a whole dump may be replayed."""

import re

import pytest

from fabricbench.errors import BadInput
from fabricbench.replay.reading import read_host
from selftests.hypervisor import RULES, SHOW, files, flows, ports, save, transcript

LISTINGS = "$ ovs-vsctl show\n" + SHOW + "".join(map(ports, RULES))
BR_EX_DUMP = "$ ovs-ofctl dump-flows br-ex\n" + flows("br-ex")
BR_INT_FLOWS = flows("br-int")
TABLES = (0, 10, 20, 21)


def rules_of(path):
    """Return each bridge's flows, sorted, and without the cookies that `cut` takes away."""
    return {
        bridge.name: sorted(re.sub(r"cookie=\w+,", "", bridge.text("flows")).split("\n"))
        for bridge in read_host(path).bridges
    }


def refusal(folder, contents):
    """Save the files, and return the message with which they are refused."""
    with pytest.raises(BadInput) as raised:
        read_host(save(folder, contents))
    return str(raised.value).replace(f"{folder}/", "")


def log(*parts):
    """Return a terminal's log that is whole but for br-int, of which it has these parts."""
    return {"log": LISTINGS + BR_EX_DUMP + "".join(parts) + "$ "}


def table(number):
    """Return the dumped lines of one table of br-int."""
    return "".join(line for line in BR_INT_FLOWS.splitlines(True) if f" table={number}," in line)


def by_table(*numbers):
    return "".join(
        f"$ ovs-ofctl dump-flows br-int table={number}\n{table(number)}" for number in numbers
    )


def piped(pipe, text=BR_INT_FLOWS):
    """Return a log in which `pipe` follows the command that dumps br-int, and `text` is printed."""
    return log(f"$ ovs-ofctl dump-flows br-int {pipe}\n{text}")


def under_script(text):
    """Add xterm's title before each prompt, and bash's bracketed paste around each command."""
    prompt = "\x1b[?2004h\x1b]0;root@hv1: ~\x07\x1b[01;32mroot@hv1\x1b[00m:~# "
    escaped = re.sub(r"root@hv1:~# (.*\n?)", prompt + r"\1" + "\x1b[?2004l\r", text)
    return escaped.replace("\n", "\r\n")


WHOLE = {
    "table by table": log(by_table(*TABLES)),
    "a table twice, and an empty one": log(by_table(*TABLES, 10, 99)),
    "a loop over tables": log(
        "$ for t in 0 10 20 21; do ovs-ofctl dump-flows br-int table=$t; done\n",
        *(f"NXST_FLOW reply (xid=0x4):\n{table(number)}" for number in TABLES),
    ),
    "a file for each table": {"log": LISTINGS + BR_EX_DUMP}
    | {f"br-int.table{number}": table(number) for number in TABLES},
    "without cookies and durations": piped(
        "| cut -d',' -f3-", re.sub(r" cookie=\S+ duration=\S+", "", BR_INT_FLOWS)
    ),
    "without counters either": piped(
        "| cut -d, -f 3,6-", re.sub(r" (cookie|duration|n_packets|n_bytes)=\S+", "", BR_INT_FLOWS)
    ),
    "without headers": piped("| grep -vE 'NXST|OFPST' | sort", BR_INT_FLOWS.partition("\n")[2]),
    "a search beside the dump": log(
        f"$ ovs-ofctl dump-flows br-int | grep 21\n{table(21)}",
        f"$ ovs-ofctl dump-flows br-int\n{BR_INT_FLOWS}",
    ),
    "a second try with sudo": log(
        "$ ovs-ofctl dump-flows br-int\novs-ofctl: br-int: failed to open socket\n",
        "$ sudo ovs-ofctl dump-flows br-int\n[sudo] password for al:\nSorry, try again.\n",
        BR_INT_FLOWS,
    ),
    "xterm's titles": {"typescript": under_script(transcript())},
    "a corrected slip": {"typescript": transcript().replace("flows br-ex", "flows br-ez\b\x1b[Kx")},
    "the end of ssh": {
        "log": f'{LISTINGS}{BR_EX_DUMP}$ ssh -t hv1 "ovs-ofctl dump-flows br-int"\n{BR_INT_FLOWS}'
        "Connection to hv1 closed.\n"
    },
    "other programs' files": files()
    | {
        "database": "Bridge table\n\nController table\n\nPort table\n",
        "sshd_config": "Port 22\n",
        "web.log": "GET /cart?action=add 200\nlevel=info action=buy\nitems : [1, 2,\n",
    },
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_whole_dump_gives_every_rule(tmp_path, form):
    expected = rules_of(save(tmp_path / "clean", files()))
    assert len(expected["br-int"]) == len(RULES["br-int"])
    assert rules_of(save(tmp_path / "given", WHOLE[form])) == expected


SUDO = "sudo: a password is required\n"
PARTIAL = {
    r"leads to table 21, and no dump of br-int has the tables 21: add": log(by_table(0, 10, 20)),
    r"leads to table 10, .* has the tables 10, 20: add": log(by_table(0)),
    r"br-int.table0, line 2 leads to table 10": {
        "log": LISTINGS + BR_EX_DUMP,
        "br-int.table0": table(0),
    },
    r"packets start in table 0": log(by_table(10)),
    r"`ovs-ofctl dump-flows br-int table=21` failed: sudo: a password": log(
        by_table(0, 10, 20), f"$ sudo ovs-ofctl dump-flows br-int table=21\n{SUDO}"
    ),
    r"`ovs-ofctl dump-flows br-int` failed: sudo: a password is required. Add the": log(
        f"$ sudo ovs-ofctl dump-flows br-int\n{SUDO}"
    ),
    r"failed: Error from server": log(
        "$ kubectl exec agent -- ovs-ofctl dump-flows br-int\nError from server (NotFound)\n"
    ),
    r"failed: ssh: connect": log('$ ssh hv1 "ovs-ofctl dump-flows br-int"\nssh: connect to host\n'),
    r"2>/dev/null` printed nothing": piped("2>/dev/null", ""),
    r"br-int` printed nothing": {"log": LISTINGS + BR_EX_DUMP + "$ ovs-ofctl dump-flows br-int\n"},
    r"br-int.flows: this dump failed: sudo": files() | {"br-int.flows": SUDO},
    r"br-int.flows: this dump is empty": files() | {"br-int.flows": ""},
    r"table=0,ip` may leave flows out": piped("table=0,ip"),
    r"-f3-6` may leave flows out": piped("| cut -d, -f3-6"),
    r"-f4-` may leave flows out": piped("| cut -d, -f4-"),
    r"-f3,7-` may leave flows out": piped("| cut -d, -f3,7-"),
    r"--no-stats \| cut -d, -f3-` may leave flows out": piped("--no-stats | cut -d, -f3-"),
    r"drop'` may leave flows out": piped(r"| grep -v 'NXST\|drop'"),
    r'tcp"` may leave flows out': log(
        f'$ ssh hv1 "ovs-ofctl dump-flows br-int tcp"\n{BR_INT_FLOWS}'
    ),
    r"cut short": piped("", BR_INT_FLOWS + "Connection to hv1 closed by remote host.\n"),
}


@pytest.mark.parametrize("complaint", PARTIAL)
def test_a_dump_that_may_lack_rules_is_refused(tmp_path, complaint):
    assert re.search(complaint, refusal(tmp_path, PARTIAL[complaint]))


def test_a_missing_tlv_map_is_inferred_and_listed(tmp_path):
    more = [
        (5, "tun_metadata0=0x1/0x100000000 actions=drop"),
        (5, "ip actions=move:NXM_NX_TUN_METADATA3[28..31]->NXM_NX_REG9[28..31]"),
        (5, "arp actions=set_field:0x10000000000000000->tun_metadata7"),
    ]
    host = read_host(save(tmp_path, files() | {"br-int.flows": flows("br-int", more=more)}))
    lengths = re.findall(r"len=(\d+)}->tun_metadata(\d)", host.bridges[1].tlv_map)
    assert lengths == [("8", "0"), ("4", "3"), ("12", "7")]
    assert list(host.inferred.values()) == [["br-int"]]


METERS = "OFPST_METER_CONFIG reply (OF1.3) (xid=0x2):\nmeter=4 pktps bands=\ntype=drop rate=50\n"
IN_OPENFLOW_13 = BR_INT_FLOWS.replace("NXST_FLOW reply", "OFPST_FLOW reply (OF1.3)")


def test_a_dump_that_cannot_show_the_bridges_meters_is_refused(tmp_path):
    said = refusal(tmp_path, files() | {"br-int.meters": METERS})
    assert re.search(r"br-int.flows, line 1: br-int has meters.*-O OpenFlow13", said)


@pytest.mark.parametrize(
    ("more", "is_listed"),
    [
        ({}, True),
        ({"br-int.flows": BR_INT_FLOWS.partition("\n")[2], "br-int.meters": METERS}, True),
        ({"br-int.meters": METERS.partition("\n")[0]}, False),
        ({"br-int.newer": IN_OPENFLOW_13, "br-int.meters": METERS}, False),
    ],
)
def test_a_bridge_whose_dump_may_have_lost_meters_is_listed(tmp_path, more, is_listed):
    left_out = read_host(save(tmp_path, files() | more)).left_out
    (bridges,) = (where for what, where in left_out.items() if "meters" in what)
    assert ("br-int" in bridges) == is_listed
