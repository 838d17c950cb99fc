"""What guests and VMs share: whether KVM is there, and how their kernels are started."""

import os
from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo")
KERNEL_ARGUMENTS = (
    "console=ttyS0",
    "quiet",
    # A panic reboots at once, which -no-reboot turns into QEMU's exit.
    "panic=-1",
    "oops=panic",
    "reboot=t",
    "nokaslr",
)
EMULATION_ARGUMENTS = (
    # On a busy machine, the kernel's checks would take emulated timers for broken ones.
    "no_timer_check",
    "tsc=reliable",
    # Self-tests of ciphers only lengthen the boot.
    "cryptomgr.notests",
)


def kvm_available() -> bool:
    """A container can have a /dev/kvm that no CPU backs, so the CPU's flags decide first."""
    if {"vmx", "svm"}.isdisjoint(CPU_INFO.read_text().split()):
        return False
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def kernel_arguments(emulated: bool) -> str:
    return " ".join([*KERNEL_ARGUMENTS, *(EMULATION_ARGUMENTS if emulated else ())])
