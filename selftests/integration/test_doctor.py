"""`fabricbench doctor` says what this machine can run, and what will add noise."""

import re

import pytest

from fabricbench.cli.doctor import noise

pytestmark = pytest.mark.apart


def test_doctor_says_what_runs_here(suite):
    done = suite.call("doctor")
    assert done.returncode == 0
    assert re.match(r"Can run\n  OVS fabrics: on the \w+ datapath", done.stdout)
    assert not list(suite.folder.iterdir())


def test_doctor_says_what_is_missing_and_how_to_get_it(suite):
    done = suite.call("doctor", before=suite.without("ovs-vswitchd"))
    assert done.returncode == 1
    assert re.search(r"Cannot run yet\n  OVS fabrics\n.*install openvswitch-switch", done.stdout)


def test_doctor_names_what_will_add_noise(tmp_path, monkeypatch):
    files = {
        "proc/stat": "cpu 1 0 1 1 0 0 0 0",
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "powersave",
        "sys/class/power_supply/BAT0/status": "Discharging",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(noise, "ROOT", tmp_path)
    warnings = " ".join(noise.sources())
    assert "powersave governor" in warnings
    assert "battery" in warnings
    assert "sibling" not in warnings
