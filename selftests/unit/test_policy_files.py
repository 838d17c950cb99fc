"""The files of --sysctl, --nftables and --iptables, as people save them."""

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.options import Options
from fabricbench.plugin.policy_options import read_policy, read_tune_script
from fabricbench.plugin.sides import changes_only_policies, read_sides

TEXTS = {
    "sysctl": "# für den Knoten\nnet.ipv4.tcp_sack = 0\n",
    "nftables": "# für den Knoten\ntable inet filter {\n}\n",
    "iptables": "# für den Knoten\n*filter\n:INPUT DROP [0:0]\nCOMMIT\n",
}
WAYS_TO_SAVE = {
    "plainly": lambda text: text.encode(),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "with trailing spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "without a last newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="policy"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_file_reads_the_same_however_it_was_saved(saved, kind, way):
    assert read_policy(kind, "--it", saved(WAYS_TO_SAVE[way](TEXTS[kind]))).text == TEXTS[kind]


@pytest.mark.parametrize(
    ("line", "key", "value", "may_fail"),
    [
        ("net.ipv4.ip_forward=1", "net/ipv4/ip_forward", "1", False),
        ("  net/ipv4/tcp_rmem =\t4096 8192 ", "net/ipv4/tcp_rmem", "4096 8192", False),
        ("net.ipv4.conf.eth0/5.rp_filter = 2", "net/ipv4/conf/eth0.5/rp_filter", "2", False),
        ("net/ipv4/conf/eth0.5/rp_filter = 2", "net/ipv4/conf/eth0.5/rp_filter", "2", False),
        ("-net.ipv4.absent = 1", "net/ipv4/absent", "1", True),
        ("-net.ipv4.conf.lo.rp_filter", "net/ipv4/conf/lo/rp_filter", None, True),
        ("kernel.core_pattern = |/bin/x a=b", "kernel/core_pattern", "|/bin/x a=b", False),
    ],
)
def test_a_setting_is_read_as_systemd_reads_it(saved, line, key, value, may_fail):
    policy = read_policy("sysctl", "--sysctl", saved(f"; a comment\n\n{line}\n"))
    assert policy.sysctl_lines() == [(3, key, value, may_fail)]


@pytest.mark.parametrize(
    "line", ["net.ipv4.ip_forward 1", "sysctl -w net.ipv4.ip_forward=1", "= 1", "net/../vm/x = 1"]
)
def test_a_bad_setting_is_refused_with_its_file_and_line(saved, line):
    path = saved(f"net.ipv4.tcp_sack = 0\n{line}\n")
    with pytest.raises(BadInput, match=f"{path}, line 2: "):
        read_policy("sysctl", "--sysctl", path)


@pytest.mark.parametrize("kind", TEXTS)
def test_a_file_under_the_wrong_flag_gets_the_right_one(saved, kind):
    path = saved(TEXTS[kind])
    with pytest.raises(BadInput, match=f"give it as --{kind}"):
        read_tune_script("--tune", path)
    for other in TEXTS.keys() - {kind}:
        with pytest.raises(BadInput, match=f"give it as --{kind}"):
            read_policy(other, "--it", path)


def test_a_script_is_no_policy_file(saved):
    path = saved("#!/bin/sh\nnft -f - <<END\ntable inet filter {\n}\nEND\n")
    with pytest.raises(BadInput, match="give it as --tune"):
        read_policy("nftables", "--nftables", path)
    with pytest.raises(BadInput, match="chmod"):
        read_tune_script("--tune", path)


@pytest.mark.parametrize(
    ("kind", "new", "old"),
    [
        ("sysctl", "net.ipv4.tcp_sack=0", "# why\nnet.ipv4.tcp_sack = 0"),
        ("iptables", "*filter\n:INPUT DROP [5:60]\nCOMMIT", TEXTS["iptables"]),
        ("nftables", "# nothing yet", None),
    ],
)
def test_files_that_do_the_same_are_not_compared(saved, kind, new, old):
    against = f"{kind}={saved(old, 'old') if old else 'none'}"
    options = Options(**{kind: saved(new)}, against=(against,), datapath="userspace")
    with pytest.raises(BadInput, match="only in comments and spacing"):
        read_sides(options)


def test_a_change_to_policy_files_alone_is_told_from_others(saved):
    def sides(*against):
        files = {"sysctl": saved(TEXTS["sysctl"]), "tune": "/bin/true"}
        return read_sides(Options(**files, against=against, datapath="userspace"))

    assert changes_only_policies(sides("sysctl=none"))
    assert not changes_only_policies(sides("sysctl=none", "tune=none"))
    assert not changes_only_policies(sides("tune=none"))
