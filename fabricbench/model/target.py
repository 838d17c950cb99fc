"""A target is a place where fabrics run. This module describes one as data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fabricbench.model.existing import ExistingNetwork
from fabricbench.model.images import Kernel
from fabricbench.model.workloads import Clock
from fabricbench.topology import FIRST_PORT

Datapath = Literal["kernel", "userspace"]
Regime = Literal["userspace", "kernel", "instructions"]
"""A regime has its own limits. It is a datapath, or the kernel's on the instruction clock."""


@dataclass(frozen=True)
class CniFile:
    """This is the file of --cni, and its text with any drop-ins."""

    path: Path
    text: str


@dataclass(frozen=True)
class Target:
    """A target is this kernel or a guest's, with one version of each product and a tune script."""

    datapath: Datapath
    ovs: Path | None = None
    """This is the prefix of the Open vSwitch to use. None means the installed one."""
    tune: Path | None = None
    tune_timeout: float = 30
    kernel: Kernel | None = None
    """This kernel is booted in a guest. None means the running one."""
    clock: Clock = "wall"
    emulated: bool = False
    vpp: Path | None = None
    """This is the prefix of the VPP to use. None means the installed one."""
    vm_kernel: Kernel | None = None
    """The VMs in a fabric boot this kernel. None means one that the machine has."""
    ipv6: bool = False
    """If true, each IPv4 address and route of a fabric also gets one for IPv6."""
    ovn: Path | None = None
    """This is the prefix of the OVN to use. None means the installed one."""
    cni: CniFile | None = None
    cni_path: tuple[Path, ...] = ()
    """These folders are searched for CNI plugins before the usual ones."""
    existing: ExistingNetwork | None = None
    """If this is set, nothing is built, and traffic runs between the network's ends."""
    long_writes: bool = False
    """If true, a single-core TCP flow writes 128 KB at a time, as its baselines did."""
    old_ovs: Path | None = None
    """This is the prefix of the old side's Open vSwitch, from which an upgrade starts."""
    ports: tuple[int, ...] = ()
    """Probes listen on these ports of --dport in place of the usual ones."""
    slowness: float = 1
    """This machine is so many times slower than a usual one."""
    commits: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each product that was built from a revision has its commit here, in words."""

    def ports_to_publish(self, count: int) -> Sequence[int]:
        """Return the ports to publish from a container: those of --dport, or `count` usual ones."""
        return self.ports if count and self.ports else range(FIRST_PORT, FIRST_PORT + count)

    @property
    def timeout(self) -> float:
        """Return the seconds to wait for what should be instant. An emulated guest is slow."""
        return (60 if self.emulated else 10) * self.slowness
