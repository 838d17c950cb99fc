"""Guests where virtiofsd is the one in Rust, and where programs are built for x86-64-v3."""

import os
import subprocess

import pytest

from fabricbench.environments import environment_of
from fabricbench.host import qemu
from fabricbench.model.target import Target
from fabricbench.target.guest import file_sharing, machine

pytestmark = pytest.mark.apart
ON_THE_INSTRUCTION_CLOCK = Target("kernel", clock="instructions", emulated=True)


@pytest.mark.parametrize(
    ("usage", "is_turned_off"),
    [("--announce-submounts --no-announce-submounts", True), ("--announce-submounts", False)],
    ids=["announced by default", "announced on request"],
)
def test_virtiofsd_announces_no_submounts(tmp_path, monkeypatch, usage, is_turned_off):
    program = tmp_path / "virtiofsd"
    program.write_text(f"#!/bin/sh\necho --shared-dir {usage}\n")
    program.chmod(0o755)
    monkeypatch.setattr(file_sharing, "require", lambda _: str(program))
    command = file_sharing._virtiofsd.__wrapped__()  # This goes past the cache.
    assert ("--no-announce-submounts" in command) == is_turned_off
    assert "--announce-submounts" not in command


@pytest.fixture
def programs_built_for(tmp_path, monkeypatch):
    """Give a function that makes the machine's programs seem built for a level of x86-64."""
    if os.uname().machine != "x86_64":
        pytest.skip("guests are x86-64")

    def build(level):
        argv = ["gcc", "-xc", "-nostdlib", f"-Wl,-z,{level}", "-o", tmp_path / "sh", "-"]
        subprocess.run(argv, input="void _start(void) {}", text=True, check=True)
        monkeypatch.setattr(qemu, "SHELL", tmp_path / "sh")

    return build


def test_programs_for_v3_get_such_a_cpu_and_baselines_of_their_own(programs_built_for):
    programs_built_for("x86-64-v3")
    assert {"avx2", "bmi2", "fma", "movbe", "xsave"} < set(machine._emulated_cpu().split(",+"))
    assert environment_of(ON_THE_INSTRUCTION_CLOCK).cpu_name() == "emulated x86-64-v3"


def test_other_programs_keep_the_cpu_that_stored_baselines_had(programs_built_for):
    programs_built_for("x86-64-v2")
    assert machine._emulated_cpu() == "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"
    assert environment_of(ON_THE_INSTRUCTION_CLOCK).cpu_name() == "emulated"
