"""The options in which two kernels' builds differ, of those that bear on the network."""

import gzip
import platform
import re
from contextlib import suppress
from pathlib import Path

from fabricbench.diagnosis.settings import Difference
from fabricbench.errors import MissingPrerequisite
from fabricbench.model.images import Kernel

_NETWORKING = re.compile(r"^# Networking options$.*?^# end of Networking options$", re.M | re.S)
# Virtual devices, and what makes every packet dearer.
_BESIDES = re.compile(
    r"VETH|TUN|VXLAN|GENEVE|MACVLAN|MACVTAP|IPVLAN|WIREGUARD|VHOST_NET|VIRTIO_NET|BPF_JIT\w*|HZ"
    r"|PREEMPT\w*|KASAN|LOCKDEP|DEBUG_NET|INIT_ON_\w+|HARDENED_USERCOPY"
)
_OPTION = re.compile(r"^(?:# )?CONFIG_(\w+)(?:=(.*)| is not set)$", re.MULTILINE)


def differences(ours: Kernel | None, theirs: Kernel | None) -> list[Difference]:
    """None is the running kernel."""
    here, there = _options(_configuration(ours)), _options(_configuration(theirs))
    # First those that both know: a new option mostly comes with a new feature.
    names = sorted(here.keys() | there.keys(), key=lambda k: (k not in here or k not in there, k))
    changes = [
        f"CONFIG_{name}: {here.get(name, 'absent')}, was {there.get(name, 'absent')}"
        for name in names
        if here.get(name, "n") != there.get(name, "n")
    ]
    return [Difference("kernel", "kernel options", (), tuple(changes))] if changes else []


def _options(text: str) -> dict[str, str]:
    networking = {name for part in _NETWORKING.findall(text) for name, _ in _OPTION.findall(part)}
    every = _OPTION.findall(text)
    return {k: value or "n" for k, value in every if k in networking or _BESIDES.fullmatch(k)}


def _configuration(kernel: Kernel | None) -> str:
    if kernel:
        folder = kernel.image.parent
        # A package's /boot, the folder of its modules, and a build tree.
        files = [
            folder / f"config-{kernel.release}",
            folder / "config",
            folder / "../../../.config",
        ]
    else:
        with suppress(OSError):
            return gzip.decompress(Path("/proc/config.gz").read_bytes()).decode()
        files = [Path(f"/boot/config-{platform.release()}")]
    for file in files:
        with suppress(OSError):
            return file.read_text(errors="replace")
    raise MissingPrerequisite(f"The kernels' options were not compared: there is no {files[0]}")
