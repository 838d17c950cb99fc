"""Guests and VMs share this: whether KVM is there, and how their kernels are started."""

import os
from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo")
SHELL = Path("/bin/sh")
FLAGS_OF_V3 = ("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave", "xsaveopt")
"""x86-64-v3 adds these CPU flags to v2, as QEMU and libvirt name them.

With `xsave` but not `xsaveopt`, a kernel hangs at its start under QEMU 7.2.
"""
_NEEDS_V3 = 1 << 2  # GNU_PROPERTY_X86_ISA_1_V3 of the x86-64 psABI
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
    """Tell whether KVM works. The CPU's flags come first, as a container may have a dead node."""
    if {"vmx", "svm"}.isdisjoint(CPU_INFO.read_text().split()):
        return False
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def programs_need_v3() -> bool:
    """Tell whether this machine's programs, which guests and VMs run, need x86-64-v3.

    Those of RHEL 10 do. Its C library marks every program with that level, so the shell tells.
    """
    # elftools is slow to import, and most runs start no guest.
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import NoteSegment

    with SHELL.open("rb") as file:
        properties = []
        for segment in ELFFile(file).iter_segments():
            if not isinstance(segment, NoteSegment):
                continue
            for note in segment.iter_notes():
                if note["n_type"] == "NT_GNU_PROPERTY_TYPE_0":
                    properties += note["n_desc"]
    return any(
        entry["pr_type"] == "GNU_PROPERTY_X86_ISA_1_NEEDED" and entry["pr_data"] & _NEEDS_V3
        for entry in properties
    )


def kernel_arguments(emulated: bool) -> str:
    if emulated:
        return " ".join([*KERNEL_ARGUMENTS, *EMULATION_ARGUMENTS])
    return " ".join(KERNEL_ARGUMENTS)
