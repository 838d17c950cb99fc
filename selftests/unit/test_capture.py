"""A capture keeps no secret of a host, and keeps all that a twin needs."""

import json
import tarfile

import pytest

from fabricbench.cli import capture
from fabricbench.errors import BadInput
from fabricbench.model.captured import Northbound
from fabricbench.replay import northbound
from fabricbench.replay.endpoints import endpoints_of
from fabricbench.replay.reading import read_host
from selftests.released import RELEASED

LISTED = """\
_uuid : 1
bridges : [2]
external_ids : {system-id=hv1, ovn-api-login=hunter2, hostname="https://al:hunter2@hv1", \
ovn-ofctrl-wait-before-clear="8000", ovn-transport-zones=east, ovn-monitor-all="true", \
ovn-bridge-mappings="a:br-a", ovn-bridge-mappings-hv1="b:br-b", ovn-remote-hv1="ssl:hunter2"}
other_config : {passphrase=hunter2, max-idle="20000", "redis://al:hunter2@db"=on}

_uuid : 2
fail_mode : secure
name : br0
ports : [3, 4]
other_config : {dp-desc=hunter2, mac-table-size="5000"}
external_ids : {ct-zone-web="3", ct-zone-note=hunter2}

_uuid : 3
interfaces : [5]
name : gre0
other_config : {wifi=hunter2}

_uuid : 4
interfaces : [6]
name : tap0

_uuid : 5
name : gre0
ofport : 1
type : gre
options : {remote_ip="192.0.2.9", key="7", ipsec_esp_key=hunter2}
bfd : {enable="true", md5=hunter2}

_uuid : 6
name : tap0
ofport : 2
error : "cannot use hunter2"
options : {key=hunter2}
external_ids : {iface-id=web, ip-address="10.0.0.5", ip_addresses=hunter2}
"""
# Every "hunter2", here and above, stands for a secret that must not reach the capture.
TABLES = {
    "NB_Global": {
        "options": [
            "map",
            [["ipsec_esp", "hunter2"], ["enable_chassis_nb_cfg_update", "false"]],
        ]
    },
    "Logical_Switch": {"other_config": ["map", [["pin", "hunter2"], ["mcast_snoop", "true"]]]},
    "DHCP_Options": {"options": ["map", [["bootfile_name", "http://boot/hunter2"]]]},
    "Load_Balancer": {"vips": ["map", [["10.0.0.1:80", "^pool"], ["passphrase", "hunter2"]]]},
    "Chassis_Template_Var": {"variables": ["map", [["pool", "10.0.0.5:80"], ["pw", "hunter2"]]]},
    "DNS": {"records": ["map", [["web", "10.0.0.5"], ["passphrase", "hunter2"]]]},
    "Of_A_Vendor": {"options": ["map", [["passphrase", "hunter2"]]]},
}
DATABASE = northbound.text_of(
    Northbound(
        {"name": "OVN_Northbound", "tables": dict.fromkeys(TABLES, None)},
        {table: {"row": row} for table, row in TABLES.items()},
    )
)


@pytest.fixture
def commands(monkeypatch):
    """Answer for a host's tools, and collect their commands."""
    called = []

    def output_of(*argv):
        called.append(argv)
        header = "OFPST_FLOW reply (OF1.5) (xid=0x2):\n" if "dump-flows" in argv else ""
        return {"ovs-vsctl": LISTED, "ovsdb-client": DATABASE}.get(argv[0], header).encode()

    monkeypatch.setattr(capture, "output_of", output_of)
    return called


@pytest.fixture
def archive(tmp_path, commands):
    capture.main([str(tmp_path / "host.tar"), "--northbound=unix:nb.sock"])
    return tmp_path / "host.tar"


def test_no_secret_is_kept_and_each_withheld_key_is_named(capsys, archive):
    said = capsys.readouterr().out
    assert "hunter2" not in archive.read_text() + said
    assert "Interface options: ipsec_esp_key, key" in said
    assert "Logical_Switch other_config: pin" in said
    with tarfile.open(archive) as tar:
        withheld = json.load(tar.extractfile("manifest.json"))["withheld"]
    assert ["Open_vSwitch", "other_config", "passphrase"] in withheld
    assert "other_config:passphrase" in map(str, read_host(archive).withheld)


def test_what_a_twin_needs_is_kept(archive):
    host = read_host(archive)
    (bridge,) = (bridge for bridge in host.bridges if bridge.name == "br0")
    assert 'other_config:"max-idle"="20000"' in host.settings
    assert host.external_ids["ovn-bridge-mappings"] == "b:br-b"
    assert bridge.settings == [
        'other_config:"mac-table-size"="5000"',
        'external_ids:"ct-zone-web"="3"',
    ]
    assert [port.options for port in bridge.interfaces] == [{"remote_ip": "192.0.2.9", "key": "7"}]
    for what in ("IPsec", "BFD and CFM"):
        assert host.left_out[what] == ["gre0"]
    assert host.left_out["ports that were in error"] == ["tap0"]
    rows = {table: rows["row"] for table, rows in host.northbound.tables.items()}
    assert rows["Logical_Switch"] == {"other_config": ["map", [["mcast_snoop", "true"]]]}
    assert rows["Load_Balancer"] == {"vips": ["map", [["10.0.0.1:80", "^pool"]]]}
    assert rows["Chassis_Template_Var"] == {"variables": ["map", [["pool", "10.0.0.5:80"]]]}
    assert rows["DNS"] == {"records": ["map", [["web", "10.0.0.5"]]]}


def test_a_twin_takes_no_setting_that_would_stall_it(archive):
    host = read_host(archive)
    taken = " ".join(host.settings) + northbound.for_a_twin(host.northbound, bound=())
    assert "ovn-monitor-all" in taken
    for name in ("wait-before-clear", "transport-zones", "enable_chassis_nb_cfg_update"):
        assert name not in taken


def test_a_northbound_database_is_reached_over_tls(tmp_path, commands):
    remote = "ssl:192.0.2.1:6641"
    arguments = [str(tmp_path / "host.tar"), f"--northbound={remote}", "--private-key=k.pem"]
    with pytest.raises(BadInput, match="also needs --certificate, --ca-cert"):
        capture.main(arguments)
    capture.main([*arguments, "--certificate=c.pem", "--ca-cert=ca.pem"])
    wanted = {"ovsdb-client", remote, "--private-key=k.pem", "--certificate=c.pem"}
    assert wanted | {"--ca-cert=ca.pem"} <= set(commands[-1])


def test_a_released_capture_of_a_switch_opens_whole():
    host = read_host(RELEASED / "efceaa5/capture-switch.tar.gz")
    (bridge,) = host.bridges
    tunnel, tap = bridge.interfaces
    counts = {kind: len(rules.text.split("\n")) for kind, rules in bridge.rules.items()}
    assert counts == {"flows": 7, "groups": 1, "meters": 1}
    assert bridge.tlv_map == "{class=0x102,type=0x80,len=4}->tun_metadata0"
    assert tunnel.options == {"key": "flow", "local_ip": "172.31.0.1", "remote_ip": "172.31.0.2"}
    assert (tap.number, tap.settings) == (9, ["tag=7", 'other_config:"priority-tags"="if-nonzero"'])
    assert tap.external_ids == {"attached-mac": "02:16:3e:00:00:05", "iface-id": "web"}
    assert 'other_config:"mac-table-size"="5000"' in bridge.settings
    assert 'other_config:"max-idle"="20000"' in host.settings
    assert host.left_out == {"controllers": ["br-int"], "IPsec": ["gnv"]}


def test_a_released_capture_of_a_chassis_opens_whole():
    host = read_host(RELEASED / "efceaa5/capture-ovn.tar.gz")
    assert sorted(map(str, endpoints_of(host))) == ["db (10.20.0.6)", "tap-web (10.20.0.5)"]
    assert host.external_ids["ovn-bridge-mappings"] == "physnet:br-ex"
    assert "requested-tnl-key" in json.dumps(host.northbound.tables["Logical_Switch"])
