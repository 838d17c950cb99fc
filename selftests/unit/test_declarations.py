"""Mistakes in a topology or a file, each of which is one line."""

import os
from dataclasses import replace

import pytest

from fabricbench.errors import BadInput
from fabricbench.host import facts
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.results_reader import load_results
from fabricbench.registry.limits_reader import load_limits
from fabricbench.topology import IpRoute, LinuxBridge, Namespace, Port, Topology, Veth

A = Port("a", address="10.0.0.1/24")
B = Port("b", address="10.0.0.2/24")
SOUND = Topology(
    "sound", (Namespace("a"), Namespace("b"), LinuxBridge("br")), (Veth(A, B),), "a", "b"
)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"receiver": "a"}, "both sender and receiver"),
        ({"name": "x" * 5000}, "1 to 200 printable"),
        ({"links": (Veth(replace(A, mac="01:00:5e:00:00:01"), B),)}, "not a unicast MAC"),
        ({"links": (Veth(replace(A, mtu="9000"), B),)}, "mtu must be a whole number from 68"),
        ({"links": (Veth(replace(A, vlan=5), B),)}, "only a port of a LinuxBridge or"),
        (
            {"links": (Veth(A, Port("br", vlan=5000)),)},
            "vlan must be a whole number from 0 to 4094",
        ),
        ({"routes": (IpRoute("a", "10.1.0.5/24"),)}, "is no network"),
        ({"routes": (IpRoute("a", "default", "gateway"),)}, "is not an address"),
        ({"routes": (IpRoute("a", "default"),) * 2}, "two routes to default"),
    ],
)
def test_a_faulty_topology_is_bad_input(change, complaint):
    with pytest.raises(BadInput, match=complaint) as refusal:
        replace(SOUND, **change)
    assert isinstance(refusal.value, ValueError)
    assert len(str(refusal.value)) < 300


def load_kernel_limits(path):
    return load_limits(DEFAULT_LIMITS, path, "kernel")


@pytest.mark.parametrize(
    ("read", "start_of_value"), [(load_results, ""), (load_kernel_limits, "a = ")]
)
def test_a_deeply_nested_file_and_a_fifo_are_refused(tmp_path, read, start_of_value):
    (tmp_path / "deep").write_text(start_of_value + "[" * 200_000)
    with pytest.raises(BadInput, match=r"nested too deeply|not valid TOML"):
        read(tmp_path / "deep")
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(BadInput, match="not a regular file"):
        read(tmp_path / "fifo")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_limits_are_the_same_as_windows_saves_them(with_overrides, encoding):
    saved = "# débit\r\n[ovs_chain]\r\ntcp_floor = 7\r\n".encode(encoding)
    assert with_overrides(saved).tcp_floor == 7


def test_a_file_in_another_encoding_is_refused_with_its_line(with_overrides):
    with pytest.raises(BadInput, match=r"mine\.toml: line 2 is not UTF-8 text; save the file as"):
        with_overrides("[ovs_chain]\r\ntcp_floor = 7  # débit\r\n".encode("cp1252"))


def test_two_arm64_designs_are_two_cpus(tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "CPU_INFO", tmp_path / "cpuinfo")
    models = set()
    for part in ("0xd0c", "0xd40"):
        facts.CPU_INFO.write_text(
            f"CPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: {part}\n\n" * 2
        )
        models.add(facts.cpu_model().partition(" ")[2])
    assert models == {"0x41:0xd0c", "0x41:0xd40"}
