"""The kinds of fabric and metric that this machine can run, and what the others lack."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from fabricbench.errors import FabricbenchError, FabricError, MissingPrerequisite
from fabricbench.host.cni import find_plugin
from fabricbench.host.facts import require_tun
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.packages import require_libarchive
from fabricbench.host.programs import (
    find_perf,
    how_to_install,
    output_of,
    require,
    require_binding,
    require_root,
)
from fabricbench.host.qemu import kvm_available
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.target.images.vms import candidate_kernels
from fabricbench.target.transport import namespace_command

Need = Callable[[], object]
"""A function that raises, with advice, if the machine lacks something."""


@dataclass(frozen=True)
class Ability:
    """One kind of fabric, metric or run, and whether this machine can do it."""

    name: str
    how: str
    """How it would run here, such as "on KVM"."""
    lacks: list[str]
    """A sentence for each thing that is missing, which says how to get it."""

    @property
    def is_ready(self) -> bool:
        return not self.lacks


def examine() -> list[Ability]:
    """Return every ability. The first is that of running OVS fabrics, which is the main job."""
    namespaces: list[Need] = [cache(namespace_command), *_programs("iperf3", "ping")]
    has_module = _has_openvswitch_module()
    ovs: list[Need] = [*namespaces, partial(find_ovs, None)]
    if not has_module:  # the userspace datapath then stands in
        ovs.append(require_tun)
    qemu: list[Need] = [
        *_programs("qemu-system-x86_64", "modprobe", "busybox"),
        require_libarchive,
    ]
    containers: list[Need] = [
        *ovs,
        partial(require_root, "Docker"),
        *_programs("dockerd", "iptables-save"),
    ]
    vms: list[Need] = [
        *ovs,
        *qemu,
        partial(require_root, "libvirt"),
        _require_qemu_driver,
        _require_kernel,
    ]
    kvm = kvm_available()
    how_and_needs: dict[str, tuple[str, list[Need]]] = {
        "OVS fabrics": (f"on the {'kernel' if has_module else 'userspace'} datapath", ovs),
        "Namespaces, veth and Linux bridges": ("tcp, udp and pdr", namespaces),
        "Further metrics": (
            "latency, connect and nuttcp",
            _programs("sockperf", "iperf", "nuttcp"),
        ),
        "A full diagnosis": (
            "with a profile and drop reasons",
            [_require_root_for_perf, find_perf, *_programs("ip", "tc")],
        ),
        "Security groups": ("by iptables", [*ovs, *_programs("iptables-restore")]),
        "Containers": ("on a private Docker engine", [*containers, _binding("docker", "docker")]),
        "VMs": ("on KVM" if kvm else "emulated", [*vms, _binding("libvirt", "libvirt")]),
        "OVN": ("a private one", [*ovs, partial(find_ovn, None)]),
        "CNI": ("the standard plugins", [*namespaces, partial(find_plugin, "bridge")]),
        "VPP": (
            "the installed one",
            [*namespaces, partial(find_vpp, None), _binding("vpp_papi", "vpp")],
        ),
        "--kernel": ("on KVM" if kvm else "emulated, on the instruction clock", qemu),
        "A fleet": ("through --tx", [_binding("xdist", "fleet")]),
    }
    return [Ability(name, how, _lacks(needs)) for name, (how, needs) in how_and_needs.items()]


def _lacks(needs: list[Need]) -> list[str]:
    """Return the message of each need that is not met."""
    messages = []
    for need in needs:
        try:
            need()
        except FabricbenchError as error:
            messages.append(str(error))
    return messages


def _programs(*names: str) -> list[Need]:
    return [partial(require, name) for name in names]


def _binding(module: str, extra: str) -> Need:
    return partial(require_binding, module, extra)


def _has_openvswitch_module() -> bool:
    """Look for the module without loading it, which asking the kernel, as a run does, would."""
    if Path("/sys/module/openvswitch").exists():
        return True
    try:
        output_of("modprobe", "--dry-run", "openvswitch")
    except (FabricError, MissingPrerequisite):
        return False
    return True


def _require_qemu_driver() -> None:
    folders = ("lib*/libvirt", "lib*/*/libvirt", "local/lib*/libvirt")
    for folder in folders:
        if any(Path("/usr").glob(f"{folder}/connection-driver/libvirt_driver_qemu.so")):
            return
    raise MissingPrerequisite(
        f"libvirt has no QEMU driver: {how_to_install('libvirt-daemon-driver-qemu')}"
    )


def _require_root_for_perf() -> None:
    if os.geteuid() != 0:
        raise MissingPrerequisite("perf needs root to see the kernel: run it with sudo")


def _require_kernel() -> None:
    if not candidate_kernels():
        raise MissingPrerequisite("no kernel is installed for VMs: use ./run, or give --vm-kernel")
