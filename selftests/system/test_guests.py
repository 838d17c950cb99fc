"""Runs in a real guest, on the kernel that FABRICBENCH_TEST_KERNEL names."""

import os
import shutil
from pathlib import Path

import pytest

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")
EXAMPLE = Path(__file__).parents[2] / "examples/own_link"

pytestmark = pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb")


def test_a_suites_own_driver_works_in_a_guest(suite):
    example = shutil.copytree(EXAMPLE, suite.folder / "ma suite é")
    ran = suite.run(example, f"--kernel={KERNEL}", "--profile=smoke")
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output


def test_a_guest_that_panics_is_an_error_with_its_console(suite):
    script = suite.script("echo c > /proc/sysrq-trigger")
    ran = suite.one_bridge(f"--kernel={KERNEL}", f"--tune={script}")
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert "Kernel panic" in ran.output
