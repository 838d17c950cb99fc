"""The suite in a real guest, on the kernel that FABRICBENCH_TEST_KERNEL names."""

import os

import pytest

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")

pytestmark = [
    pytest.mark.apart,
    pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb"),
]


def test_traffic_crosses_the_kernel_datapath_on_the_instruction_clock(suite):
    # A guest may be tuned machine-wide, and only the kernel datapath has this device.
    script = suite.script(
        'set -e; [ "$FABRICBENCH_ROLE" = switch ] || exit 0\n'
        "echo 7 > /proc/sys/vm/swappiness; test -e /sys/class/net/ovs-system"
    )
    ran = suite.one_bridge(
        f"--kernel={KERNEL}", "--clock=instructions", f"--tune={script}", "--gate"
    )
    assert ran.status == 0, ran.output
    target = ran.results["environment"]["subject"]
    assert (target["datapath"], target["clock"]) == ("kernel", "instructions")
    assert target["kernel"] != os.uname().release or target["kernel"] in KERNEL
    (measurement,) = ran.results["measurements"]
    assert measurement["unit"] == "bit/instr"
    assert measurement["counts"]["lost_upcalls"] == 0
