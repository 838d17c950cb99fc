"""Find out what the running kernel and CPU are and can do. None of this needs root."""

import os
import platform
import re
from pathlib import Path

from pyroute2 import GenericNetlinkSocket, NetlinkError

from fabricbench.errors import NeedsRoot
from fabricbench.host.qemu import CPU_INFO


def cpu_model() -> str:
    text = CPU_INFO.read_text()
    # An arm64 has only numbers for its maker and design, and may have cores of several designs.
    if designs := re.findall(r"(?s)CPU implementer\s*: (\w+).*?CPU part\s*: (\w+)", text):
        return " ".join([platform.machine(), *sorted({":".join(design) for design in designs})])
    model = re.search(r"^model name\s*: (.*)", text, re.MULTILINE)
    return model[1] if model else platform.machine()


def loaded_modules() -> set[str]:
    listing = Path("/proc/modules")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return {line.split()[0] for line in lines}


def has_kernel_datapath() -> bool:
    """Tell whether the kernel has OVS's datapath.

    Asking makes it load the module, if it has one.
    """
    with GenericNetlinkSocket() as netlink:
        try:
            netlink.discovery("ovs_datapath")
        except NetlinkError:
            return False
    return True


def require_tun() -> None:
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise NeedsRoot(
            "the userspace datapath cannot open /dev/net/tun: run it with sudo, "
            "or give the container that device"
        )
