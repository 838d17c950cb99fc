"""A target is a place where fabrics run. This module describes one as data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fabricbench.model.existing import ExistingNetwork
from fabricbench.model.images import Kernel
from fabricbench.model.policies import PolicyFile
from fabricbench.model.workloads import Clock
from fabricbench.topology import FIRST_PORT
from fabricbench.topology.paths import TRANSPORTS, Transport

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
    sysctl: PolicyFile | None = None
    nftables: PolicyFile | None = None
    iptables: PolicyFile | None = None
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
    """Probes listen on these TCP ports of --dport in place of the usual ones."""
    udp_ports: tuple[int, ...] = ()
    """These are the UDP ports of --dport. If it names only TCP's, no UDP is sent."""
    slowness: float = 1
    """This machine is so many times slower than a usual one."""
    commits: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each product that was built from a revision has its commit here, in words."""

    def ports_to_publish(self, count: int) -> Sequence[int]:
        """Return the ports to publish from a container: those of --dport, or `count` usual ones."""
        if count and self.ports:
            return sorted({*self.ports, *self.udp_ports})
        return range(FIRST_PORT, FIRST_PORT + count)

    def ports_for(self, protocol: Transport) -> tuple[int, ...]:
        """Return the ports that --dport names for TCP or for UDP."""
        return self.udp_ports if protocol == "udp" else self.ports

    @property
    def dport(self) -> str:
        """Return the ports as --dport takes them."""
        if self.ports == self.udp_ports:
            return ",".join(map(str, self.ports))
        return ",".join(f"{each}/{port}" for each in TRANSPORTS for port in self.ports_for(each))

    @property
    def policies(self) -> list[PolicyFile]:
        return [policy for policy in (self.sysctl, self.nftables, self.iptables) if policy]

    @property
    def timeout(self) -> float:
        """Return the seconds to wait for what should be instant. An emulated guest is slow."""
        return (60 if self.emulated else 10) * self.slowness
