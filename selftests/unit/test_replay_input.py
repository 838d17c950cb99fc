"""--replay reads dumps however people save them, and names the fault in those that it refuses."""

import gzip
import io
import json
import random
import re
import tarfile
from dataclasses import replace

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.captured import Northbound
from fabricbench.replay import archive, dumps, northbound
from fabricbench.replay.endpoints import endpoints_of
from fabricbench.replay.reading import read_host
from fabricbench.replay.search import Choice
from fabricbench.replay.twin import Twin
from fabricbench.topology import Namespace, OvnBridge, OvsBridge, Port, Topology, Veth
from fabricbench.topology.paths import Permit
from selftests.hypervisor import RULES, SHOW, files, flows, ports, save, transcript

SCHEMA = {"name": "OVN_Northbound", "version": "5.0.0", "tables": {"Logical_Switch_Port": {}}}
SCHEMA["tables"] |= {"Logical_Switch": {}, "SSL": {}}
PORT = {"name": "web", "addresses": "02:00:00:00:00:09 10.0.0.9"}
DATABASE = {
    "Logical_Switch": {"s": {"ports": ["uuid", "p"]}},
    "Logical_Switch_Port": {"p": PORT | {"external_ids": ["map", [["owner", "hunter2"]]]}},
    "SSL": {"k": {"private_key": "hunter2"}},
}


def twin_of(path):
    host = read_host(path)
    return Twin(host, offloads=False).for_tracing(endpoints_of(host))


def refusal(folder, contents):
    """Save the files, and return the message with which they are refused."""
    with pytest.raises(BadInput) as raised:
        read_host(save(folder, contents))
    return str(raised.value).replace(f"{folder}/", "")


def with_each_file(change):
    return {name: change(text) for name, text in files().items()}


def with_flows_named(pattern):
    """Return the dumps with all listings in one file, and each bridge's flows under that name."""
    listings = {"vsctl": SHOW + ports("br-int") + ports("br-ex")}
    return listings | {pattern.format(bridge): flows(bridge) for bridge in RULES}


def as_markdown(text):
    """Turn a terminal's log into notes, with each command and each output in a block."""
    return re.sub(r"\$ (.*)\n?", r"```\n\nThen:\n\n```sh\n\1\n```\n\n```text\n", text) + "```"


AS_SAVED = {
    "numbers": files(names=False),
    "windows": with_each_file(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
    "powershell": with_each_file(lambda text: text.encode("utf-16")),
    "no indents": with_each_file(lambda text: re.sub(r"(?m)^ +", "", text).strip()),
    "from a web page": with_each_file(lambda text: text.replace(" ", "\xa0").replace("\n", "\n\n")),
    "colours": with_each_file(
        lambda text: text.replace("actions=", "\x1b[1;31m\x1b[Kactions=\x1b[m\x1b[K")
    ),
    "no statistics": with_each_file(
        lambda text: re.sub(r"(duration|n_\w+s|idle_age)=\S+ ", "", text)
    ),
    "no header": with_each_file(lambda text: re.sub(r"NXST_FLOW.*\n", "", text)),
    "in parts": with_each_file(
        lambda text: re.sub(r"(NXST_FLOW.*)\n(.*\n)", r"\1 flags=[more]\n\2\1\n", text)
    ),
    "a comment": with_each_file(
        lambda text: "# relevé du 3 mai\n".encode("latin-1") + text.encode()
    ),
    "sosreport": with_flows_named("ovs-ofctl_dump-flows_{}")
    | {
        "ovs-ofctl_-O_OpenFlow10_dump-flows_br-ex": flows("br-ex"),
        "ovs-appctl_bridge.dump-flows_br-ex": "duration=1s, n_packets=0, priority=1,actions=drop",
        "ovs-vswitchd.log": "2026-05-03T10:00:00.000Z|00001|vconn|DBG|br-ex: ADD actions=drop",
    },
    "a folder for each": with_flows_named("{}/flows.txt") | {".DS_Store": b"\0\1actions="},
    "a terminal's log": {"typescript": transcript()},
    "red hat's prompt": {"log": transcript("[root@hv1 ~]# ")},
    "notes": {"notes.md": as_markdown(transcript("$ "))},
    "a loop": {
        "all": SHOW
        + "".join(map(ports, RULES))
        + "$ for b in $(ovs-vsctl list-br); do echo == $b ==; ovs-ofctl dump-flows $b; done\n"
        + "".join(f"== {bridge} ==\n{flows(bridge)}" for bridge in RULES)
    },
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_dumps_as_people_save_them_give_the_same_twin(tmp_path, form):
    clean = twin_of(save(tmp_path / "clean", files()))
    assert "in_port=9,dl_src=02:16:3e:00:00:05" in clean.by_name["br-int"].flows
    assert twin_of(save(tmp_path / "à moi", AS_SAVED[form])) == clean


def test_rules_tell_who_is_behind_a_port(tmp_path):
    host = read_host(save(tmp_path, files(has_numbers=False)))
    identities = {end.name: (end.mac, end.address) for end in endpoints_of(host)}
    assert identities == {"eth1": ("", ""), "tap-web": ("02:16:3e:00:00:05", "10.20.0.5")}
    assert host.left_out["managers"] == []
    assert host.left_out["controllers"] == ["br-int"]


def with_rules(*rules, **options):
    """Return the dumps with more rules in table 0 of br-ex, from line 4 on."""
    return files(**options) | {"br-ex.flows": flows("br-ex", more=[(0, rule) for rule in rules])}


def without(name):
    return {file: text for file, text in files().items() if file != name}


BR_INT_FLOWS = flows("br-int")
FAULTY = {
    r"numbers 4 \(br-int.flows, line 2\), 9 \(br-int.flows, line 3\): add what `ovs-ofctl show": (
        files(names=False, has_numbers=False)
    ),
    r"lacks: eth7 \(br-ex.flows, line 4\), eth8 \(br-ex.flows, line 5\)": with_rules(
        "in_port=eth7 actions=drop", "actions=output:eth8"
    ),
    r"numbers 2 \(br-ex.groups, line 1\)": files(has_numbers=False)
    | {"br-ex.groups": "group_id=1,type=all,bucket=actions=strip_vlan,2"},
    "line 4: br-ex lacks the groups 3": with_rules("actions=group:3"),
    "line 4: br-ex lacks the meters 8": with_rules("actions=meter:8,NORMAL"),
    "line 4: br-ex lacks the TLV fields 0": with_rules("tun_metadata0=1 actions=drop")
    | {"br-ex.tlv": " 0x102 0x80 4 tun_metadata1"},
    "line 4 calls a table by name": with_rules("actions=goto_table:Output"),
    "line 4 takes a port's number from a field": with_rules(
        "actions=output:NXM_NX_REG1[]", has_numbers=False
    ),
    "lacks the flows of br-ex": without("br-ex.flows"),
    "names no bridge": without("show.txt"),
    "x.txt, line 1: nothing says whose flows": files() | {"x.txt": BR_INT_FLOWS},
    "start different dumps": files() | {"br-int.old": BR_INT_FLOWS.replace("22", "23")},
    "br-int.flows, line 2: .* wrapped": files()
    | {"br-int.flows": re.sub("(.{80})", r"\1\n", BR_INT_FLOWS)},
    "br-int.flows, line 11: .* cut short": files() | {"br-int.flows": BR_INT_FLOWS[:-20]},
    "says that more follows": files()
    | {"br-int.flows": BR_INT_FLOWS.replace("):", "): flags=[more]", 1)},
    "this dump failed": files() | {"br-ex.flows": "ovs-ofctl: br-ex: failed to connect"},
    "may leave flows out": {"log": transcript().replace("flows br-int", "flows br-int tcp")},
    "differ on Port tap-web": files() | {"hv2": SHOW.replace("tag: 7", "tag: 8")},
}


@pytest.mark.parametrize("complaint", FAULTY)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, complaint):
    assert re.search(complaint, refusal(tmp_path, FAULTY[complaint]))


def test_too_many_flows_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "MOST_FLOWS", 11)
    assert "has 12 flows" in refusal(tmp_path, without("show.txt"))


def captured(path):
    """Write the dumps as a capture, and return its bytes."""
    archive.write_archive(path, {name: text.encode() for name, text in files().items()})
    return path.read_bytes()


def tar_of(name, kind=tarfile.REGTYPE):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        member = tarfile.TarInfo(name)
        member.type = kind
        tar.addfile(member)
    return out.getvalue()


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda saved: saved[:3000], "is truncated"),
        (lambda saved: saved[:1024], "is truncated"),
        (lambda saved: saved.replace(b"tp_dst=22", b"tp_dst=23"), "is not as it was captured"),
        (lambda saved: saved.replace(b'capture": 1', b'capture": 7'), "has the format 7"),
        (lambda _: b"PK\3\4", "is no archive of"),
        (lambda _: tar_of("show.txt"), "is no archive of"),
        (lambda _: tar_of("../escape"), "leads out of it"),
        (lambda _: tar_of("link", tarfile.SYMTYPE), "leads out of it"),
    ],
)
def test_a_damaged_or_foreign_archive_is_refused_by_name(tmp_path, damage, complaint):
    bad = tmp_path / "bad.tar"
    bad.write_bytes(damage(captured(tmp_path / "host.tar")))
    with pytest.raises(BadInput, match=f"bad.tar.*{complaint}"):
        read_host(bad)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bad.tar", "host.tar"]


def test_an_archive_is_private_and_may_be_compressed(tmp_path):
    packed = tmp_path / "host.tgz"
    packed.write_bytes(gzip.compress(captured(tmp_path / "host.tar")))
    assert twin_of(packed) == twin_of(save(tmp_path / "dumps", files()))
    assert (tmp_path / "host.tar").stat().st_mode & 0o777 == 0o600


def test_a_database_loses_its_secrets_and_must_be_whole_and_northbound(tmp_path):
    saved = northbound.text_of(Northbound(SCHEMA, DATABASE))
    host = read_host(save(tmp_path, {"nb": saved}) / "nb")
    assert [str(end) for end in endpoints_of(host)] == ["web (10.0.0.9)"]
    assert "hunter2" not in json.dumps(host.northbound.tables)
    assert "nb, line 3: the database is truncated" in refusal(tmp_path, {"nb": saved[:-9]})
    southbound = northbound.text_of(Northbound(SCHEMA | {"name": "OVN_Southbound"}, {}))
    assert "is the database OVN_Southbound" in refusal(tmp_path, {"nb": southbound})
    assert "are not OVN's" in refusal(tmp_path, files() | {"nb": saved})


def test_a_logical_port_that_talks_to_a_vlan_stands_on_the_host(tmp_path):
    switch = "Bridge br-int\nBridge br-ex\nPort eth1\nInterface eth1\n"
    saved = {"nb": northbound.text_of(Northbound(SCHEMA, DATABASE)), "show": switch}
    host = read_host(save(tmp_path, saved))
    web, uplink = endpoints_of(host)
    client = replace(uplink, address="10.0.0.20", vlan=300)
    choice = Choice(web, client, (Permit("forward", (22,), False, False),), 1, is_tracked=True)
    twin = Twin(host, offloads=False).for_traffic(choice)
    chassis = [node.name for node in twin.nodes if isinstance(node, OvnBridge)]
    assert chassis == ["br-int"]


def mutated(chance, saved):
    """Replace a few random spans of the bytes by punctuation, odd numbers or other spans."""
    pieces = [b"\n", b'"', b"{", b"=", b",", b"(", b" ", b"\xff", b"99999999999", b"-1", b""]
    for _ in range(chance.randint(1, 4)):
        start, source = (chance.randrange(len(saved) + 1) for _ in range(2))
        piece = chance.choice([*pieces, saved[source : source + chance.randrange(90)]])
        saved = saved[:start] + piece + saved[start + chance.choice((0, 1, 5, 60)) :]
    return saved


def mutated_database(chance):
    """Return the database with one table, row or column replaced by a value of another shape."""
    tables = json.loads(json.dumps(DATABASE))
    rows = [row for table in tables.values() for row in table.values()]
    damaged = chance.choice([tables, *tables.values(), *rows])
    values = [None, 3, "x", [], ["set"], ["map", 1], ["map", [[1]]], ["set", [[]]], {}, {"a": 1}]
    damaged[chance.choice([*damaged, "options"])] = chance.choice(values)
    return northbound.text_of(Northbound(SCHEMA, tables)).encode()


@pytest.mark.parametrize("kind", ["transcript", "archive", "database"])
def test_fuzzed_input_gives_a_twin_or_a_refusal(tmp_path, kind):
    chance = random.Random(31)
    whole = captured(tmp_path / "host.tar")
    makers = {
        "transcript": lambda: mutated(chance, transcript().encode()),
        "archive": lambda: mutated(chance, whole),
        "database": lambda: mutated_database(chance),
    }
    path = tmp_path / kind
    outcomes = set()
    for _ in range(400):
        path.write_bytes(makers[kind]())
        try:
            outcomes.add(type(twin_of(path)))
        except BadInput:
            outcomes.add(BadInput)
    assert outcomes == {Topology, BadInput}


def test_a_bridges_own_flows_must_name_its_ports():
    def switched(flows):
        links = (
            Veth(Port("a", address="10.0.0.1/24"), Port("br", "to-a", number=5)),
            Veth(Port("b", address="10.0.0.2/24"), Port("br", "to-b")),
        )
        nodes = (Namespace("a"), Namespace("b"), OvsBridge("br", flows=flows))
        return Topology("own", nodes, links, "a", "b")

    switched('in_port=5,actions=resubmit(,3),output:"to-b",LOCAL,output:NXM_NX_REG0[] # output:7')
    with pytest.raises(ValueError, match=r"give a Port its number=: 1, eth9, 2$"):
        switched("in_port=1,actions=output:eth9\nin_port=5,actions=strip_vlan,2")
