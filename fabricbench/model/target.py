"""A place where fabrics run, as data."""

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
"""The datapath, or the kernel datapath on the instruction clock. Each has its own limits."""


@dataclass(frozen=True)
class CniFile:
    path: Path
    text: str


@dataclass(frozen=True)
class Target:
    datapath: Datapath
    ovs: Path | None = None
    """Prefix of the Open vSwitch to use; by default the installed one."""
    tune: Path | None = None
    tune_timeout: float = 30
    kernel: Kernel | None = None
    """A kernel to boot in a guest; by default the running one."""
    clock: Clock = "wall"
    emulated: bool = False
    vpp: Path | None = None
    """Prefix of the VPP to use; by default the installed one."""
    vm_kernel: Kernel | None = None
    """The kernel of the VMs in a fabric; by default one that the machine has."""
    ipv6: bool = False
    """Whether a fabric's IPv4 addresses and routes get IPv6 twins."""
    ovn: Path | None = None
    """Prefix of the OVN to use; by default the installed one."""
    cni: CniFile | None = None
    cni_path: tuple[Path, ...] = ()
    """Folders of CNI plugins, which are searched before the usual ones."""
    existing: ExistingNetwork | None = None
    """With one, nothing is built, and traffic runs between its ends."""
    long_writes: bool = False
    """Whether a single-core TCP flow writes 128 KB at a time, as its baselines did."""
    old_ovs: Path | None = None
    """The `ovs` of the run's reference, from which an upgrade starts."""
    ports: tuple[int, ...] = ()
    """Those of --dport, on which probes listen in place of the usual ones."""
    slowness: float = 1
    """How many times slower than a usual one this machine is."""
    commits: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Of each product that was built from a revision, in words."""

    def first_ports(self, count: int) -> Sequence[int]:
        """For a fabric that publishes so many."""
        return self.ports if count and self.ports else range(FIRST_PORT, FIRST_PORT + count)

    @property
    def regime(self) -> Regime:
        counts_instructions = self.clock == "instructions" and self.datapath == "kernel"
        return "instructions" if counts_instructions else self.datapath

    @property
    def has_floors(self) -> bool:
        return not self.emulated or self.regime == "instructions"

    @property
    def timeout(self) -> float:
        """Seconds to wait for anything that should be instant. An emulated guest is slow."""
        return (60 if self.emulated else 10) * self.slowness
