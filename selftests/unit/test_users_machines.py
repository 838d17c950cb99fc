"""What differs on machines that the build machine is not like."""

import json
from pathlib import Path

import pytest

from fabricbench.agent.probes.histogram import tail
from fabricbench.host import cni, cores, programs


@pytest.mark.parametrize(
    ("files", "allowed", "chosen"),
    [
        ({"system/cpu/isolated": "\n"}, {0, 1, 2, 3}, {0, 1, 2, 3}),
        ({"cpu_core/cpus": "0-3"}, set(range(8)), {0, 1, 2, 3}),
        ({"cpu_core/cpus": "0-3"}, {6, 7}, {6, 7}),
        ({"system/cpu/isolated": "2-3,5"}, set(range(6)), {0, 1, 4}),
        ({"system/cpu/isolated": "2-3"}, {2, 3}, {3}),
        (
            {"system/cpu/cpu0/cpu_capacity": "1024", "system/cpu/cpu1/cpu_capacity": "446"},
            {0, 1},
            {0},
        ),
    ],
)
def test_a_run_keeps_to_equal_cores(tmp_path, monkeypatch, files, allowed, chosen):
    monkeypatch.setattr(cores, "DEVICES", tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.equal_cores(allowed)[0] == chosen


def test_a_tick_in_about_one_exchange_of_a_hundred_does_not_make_the_tail_jump():
    below, above = (tail({10.0: 10_000 - ticks, 20.0: ticks}) for ticks in (97, 103))
    assert 1 <= above / below < 1.07
    assert tail({10.0: 980, 20.0: 20}) == pytest.approx(20)


def test_advice_names_the_packages_of_a_machine_with_dnf(monkeypatch):
    monkeypatch.setattr(programs.shutil, "which", lambda name, **_: name == "dnf")
    assert programs.how_to_install("tc") == "use `dnf install iproute-tc`"
    assert "EPEL" in programs.how_to_install("busybox")


def test_qemu_is_found_where_rhel_has_it(monkeypatch):
    rhel = "/usr/libexec/qemu-kvm"
    monkeypatch.setattr(programs.shutil, "which", lambda name, **_: name == rhel and name)
    assert programs.require("qemu-system-x86_64") == rhel


@pytest.mark.parametrize(
    ("is_inlined_only", "programs"),
    [(False, ["bridge", "tuning", "bandwidth"]), (True, ["bridge"])],
)
def test_a_cni_network_gets_its_drop_ins_and_its_newest_version(
    tmp_path, monkeypatch, is_inlined_only, programs
):
    monkeypatch.setattr(cni, "find_plugin", lambda *_: "")
    network = {"name": "pods", "cniVersion": "0.4.0", "cniVersions": ["1.0.0", "9.0.0"]}
    network |= {"plugins": [{"type": "bridge"}], "loadOnlyInlinedPlugins": is_inlined_only}
    file = tmp_path / "10-pods.conflist"
    file.write_text(json.dumps(network))
    (tmp_path / "pods").mkdir()
    for name, kind in (("2.conf", "bandwidth"), ("1.conf", "tuning"), ("3.bak", "firewall")):
        (tmp_path / "pods" / name).write_text(json.dumps({"type": kind}))
    chain = cni.parse(cni.read_configuration(file, Path.read_text, []))
    assert chain.programs == programs
    assert {plugin["cniVersion"] for plugin in chain.plugins} == {"1.0.0"}
