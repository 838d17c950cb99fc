"""A sosreport is read as sos writes it, and a conf.db stands in for `ovs-vsctl show`."""

import io
import tarfile
from argparse import Namespace

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.captured import Northbound
from fabricbench.plugin.replay_options import read_replay
from fabricbench.replay import northbound
from fabricbench.replay.reading import read_host
from selftests.hypervisor import NUMBERS, RULES, SHOW, files, flows, ports, save

PLUGIN = "sos_commands/openvswitch"
LEARNED = (20, "priority=7,dl_dst=02:00:00:00:00:77 actions=drop")


def report_files():
    """Return the files of a sosreport.

    In it, br-ex refuses OpenFlow 1.0, and br-int has forgotten a rule between its two dumps.
    """
    dumps = {f"{PLUGIN}/snap.ovs-vsctl_-t_5_show": SHOW}
    for bridge in RULES:
        newer = flows(bridge, names=False).replace("NXST_FLOW reply", "OFPST_FLOW reply (OF1.3)")
        dumps[f"{PLUGIN}/snap.ovs-ofctl_-O_OpenFlow13_dump-flows_{bridge}"] = newer
        dumps[f"{PLUGIN}/snap.ovs-ofctl_-O_OpenFlow13_show_{bridge}"] = ports(bridge)
    return dumps | {
        f"{PLUGIN}/snap.ovs-ofctl_dump-flows_br-ex": "ovs-ofctl: br-ex: failed to connect\n",
        f"{PLUGIN}/snap.ovs-ofctl_dump-flows_br-int": flows("br-int", False, [LEARNED]),
        f"{PLUGIN}/ovsdb-client_-f_list_dump": "Bridge table\n\nController table\n",
        "var/log/agent.log": "br-int: added\npriority=3,ip actions=drop\n",
    }


def unpacked(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def packed(path, contents):
    with tarfile.open(path, "w:xz", preset=0) as archive:
        link = tarfile.TarInfo("sosreport-hv1/etc/openvswitch/conf.db")
        link.type = tarfile.SYMTYPE
        link.linkname = "/var/lib/openvswitch/conf.db"
        archive.addfile(link)
        for name, text in contents.items():
            member = tarfile.TarInfo(f"sosreport-hv1/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def switch_of(path):
    """Read a host, and return its bridges in a form that can be compared."""
    return [
        (
            bridge.name,
            bridge.is_secure,
            bridge.text("flows"),
            [vars(interface) for interface in bridge.interfaces],
        )
        for bridge in read_host(path).bridges
    ]


@pytest.mark.parametrize(("write", "name"), [(unpacked, "report"), (packed, "report.tar.xz")])
def test_a_sosreport_of_many_files_is_read_as_it_is(tmp_path, write, name):
    others = {f"proc/{number}": "" for number in range(10_001)}
    report = write(tmp_path / name, others | report_files())
    assert switch_of(report) == switch_of(save(tmp_path / "dumps", files()))


def test_a_truncated_sosreport_is_refused(tmp_path):
    report = packed(tmp_path / "report.tar.xz", report_files())
    report.write_bytes(report.read_bytes()[:-200])
    with pytest.raises(BadInput, match=r"report\.tar\.xz is truncated"):
        read_host(report)


def test_a_dump_that_sos_has_cut_to_its_end_is_refused(tmp_path):
    tailed = {
        name: text.split("\n", 3)[3]
        for name, text in report_files().items()
        if name.endswith("flows_br-int")
    }
    with pytest.raises(BadInput, match="sos has kept only the end of this dump"):
        read_host(unpacked(tmp_path, report_files() | tailed))


def test_a_reports_damaged_northbound_database_leaves_its_flows_to_replay(tmp_path):
    saved = northbound.text_of(Northbound({"name": "OVN_Northbound", "tables": {}}, {}))
    report = unpacked(tmp_path, report_files() | {"var/lib/ovn/ovnnb_db.db": saved[:-2]})
    host = read_host(report)
    assert host.northbound is None
    assert host.bridges[1].text("flows")
    assert any("northbound database is damaged" in what for what in host.left_out)


def test_a_host_without_ports_is_refused_with_the_next_step(tmp_path):
    show = "Bridge br-int\nPort br-int\nInterface br-int\ntype: internal\n"
    dumps = save(tmp_path, {"show": show, "br-int.flows": "priority=0 actions=drop"})
    with pytest.raises(BadInput, match=r"lacks two ports to send between.*Give a host on which"):
        read_replay(Namespace(replay=str(dumps), from_port=None, to_port=None))


def conf_db():
    """Return the switch of `SHOW` as ovsdb-server stores it, without columns at their defaults."""
    tables = {"Open_vSwitch": {"root": {}}, "Bridge": {}, "Port": {}, "Interface": {}}
    for bridge, numbers in NUMBERS.items():
        members = ["set", [["uuid", f"port-{name}"] for name in numbers]]
        tables["Bridge"][bridge] = {"name": bridge, "fail_mode": "secure", "ports": members}
        for name, number in numbers.items():
            tables["Port"][f"port-{name}"] = {"name": name, "interfaces": ["uuid", name]}
            tables["Interface"][name] = {"name": name, "ofport": number}
    tables["Port"]["port-tap-web"]["tag"] = 7
    for name, peer in (("int-br-ex", "phy-br-ex"), ("phy-br-ex", "int-br-ex")):
        tables["Interface"][name] |= {"type": "patch", "options": ["map", [["peer", peer]]]}
    schema = {"name": "Open_vSwitch", "tables": dict.fromkeys(tables, None)}
    return northbound.text_of(Northbound(schema, tables))


def test_a_conf_db_stands_in_for_the_listings(tmp_path):
    dumps = {f"{bridge}.flows": flows(bridge, names=False) for bridge in RULES}
    with_database = save(tmp_path / "given", dumps | {"conf.db": conf_db()})
    assert switch_of(with_database) == switch_of(save(tmp_path / "clean", files()))


def test_a_conf_db_alone_is_refused_with_the_next_step(tmp_path):
    next_step = "lacks the flows of br-ex: add what `ovs-ofctl -O .* br-ex`"
    with pytest.raises(BadInput, match=next_step):
        read_host(save(tmp_path, {"conf.db": conf_db()}) / "conf.db")
