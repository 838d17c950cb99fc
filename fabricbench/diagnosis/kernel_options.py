"""Find the options, of those that bear on the network, in which two kernels were built apart."""

import gzip
import platform
import re
from contextlib import suppress
from pathlib import Path

from fabricbench.model.causes import ChangedSetting, ChangedValue
from fabricbench.model.evidence import Missing, Obstacle
from fabricbench.model.images import Kernel

_NETWORKING_SECTION = re.compile(
    r"^# Networking options$.*?^# end of Networking options$", re.MULTILINE | re.DOTALL
)
# Outside that section: virtual devices, and what makes every packet more expensive.
_OTHER_OPTIONS = re.compile(
    r"VETH|TUN|VXLAN|GENEVE|MACVLAN|MACVTAP|IPVLAN|WIREGUARD|VHOST_NET|VIRTIO_NET|BPF_JIT\w*|HZ"
    r"|PREEMPT\w*|KASAN|LOCKDEP|DEBUG_NET|INIT_ON_\w+|HARDENED_USERCOPY"
)
_OPTION = re.compile(r"^(?:# )?CONFIG_(\w+)(?:=(.*)| is not set)$", re.MULTILINE)


def compare(new: Kernel | None, old: Kernel | None) -> ChangedSetting | Missing | None:
    """Return the options that differ, or what is missing to tell, or None if they are the same.

    A kernel that is None is the running one.
    """
    sides = []
    for kernel in (new, old):
        configuration = _read_configuration(kernel)
        if isinstance(configuration, Missing):
            return configuration
        sides.append(_network_options(configuration))
    new_options, old_options = sides
    # Those that both know come first, since a new option mostly comes with a new feature.
    names = sorted(new_options.keys() & old_options.keys())
    names += sorted(new_options.keys() ^ old_options.keys())
    changes = tuple(
        ChangedValue(f"CONFIG_{name}", new_options.get(name), old_options.get(name))
        for name in names
        if new_options.get(name, "n") != old_options.get(name, "n")
    )
    return ChangedSetting("kernel", name="", places=(), changes=changes) if changes else None


def _network_options(configuration: str) -> dict[str, str]:
    """Return the values of the options that bear on the network. One that is not set is `n`."""
    networking = "\n".join(_NETWORKING_SECTION.findall(configuration))
    in_section = {name for name, _ in _OPTION.findall(networking)}
    return {
        name: value or "n"
        for name, value in _OPTION.findall(configuration)
        if name in in_section or _OTHER_OPTIONS.fullmatch(name)
    }


def _read_configuration(kernel: Kernel | None) -> str | Missing:
    """Return the text of the kernel's `.config`, from wherever such a kernel keeps it."""
    if kernel:
        folder = kernel.image.parent
        files = [
            folder / f"config-{kernel.release}",  # a package's /boot
            folder / "config",  # the folder of its modules
            folder / "../../../.config",  # a build tree
        ]
    else:
        with suppress(OSError):
            return gzip.decompress(Path("/proc/config.gz").read_bytes()).decode()
        files = [Path(f"/boot/config-{platform.release()}")]
    for file in files:
        with suppress(OSError):
            return file.read_text(errors="replace")
    return Missing(Obstacle.NO_KERNEL_CONFIGURATION, str(files[0]))
