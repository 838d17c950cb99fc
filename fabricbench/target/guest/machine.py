"""A QEMU guest that runs one command, with a byte channel to it.

This does not use virtme-ng, which mounts 9p without a cache, starts udev, and leaves temporary
folders after `kill -9`.
"""

import os
import platform
import socket
import subprocess
from pathlib import Path

from fabricbench.errors import MissingPrerequisite
from fabricbench.host import linux
from fabricbench.host.programs import killed_with_parent, require
from fabricbench.host.qemu import FLAGS_OF_V3, kernel_arguments, kvm_available, programs_need_v3
from fabricbench.model.images import Kernel
from fabricbench.target.guest.file_sharing import FileSharing
from fabricbench.target.guest.initramfs import write_initramfs
from fabricbench.target.guest.monitor import Monitor

# The instruction clock counts every round of a `rep` instruction. Without ERMS and FSRM, kernels
# copy eight bytes a round and not one, which leaves most of the count to the network code.
# The added flags make it x86-64-v2, which some distributions' programs require.
_CPU_OF_V2 = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"
# With sleep=off, an idle guest's clock leaps to its next timer, and waits for files time out.
INSTRUCTION_CLOCK = "shift=0,sleep=on"
GUEST_MIB = 1024
MOST_CPUS = 64  # Each takes some of that memory, and QEMU's PC has at most 255.
EXIT_DEADLINE_SECONDS = 30


class Guest:
    """Starts booting `kernel`, to run `command` as root with `channel` as its descriptor 0.

    The guest sees the machine's files read-only and has no NIC. With `instructions` it has one
    emulated CPU whose clock advances a nanosecond per instruction. `channel` reads EOF once the
    command has ended or the kernel has panicked.

    QEMU is killed when the thread that made it ends, so make it in a thread that lasts.
    """

    def __init__(
        self,
        kernel: Kernel,
        command: list[str],
        *,
        instructions: bool,
        console_log: Path,
        memory_mib: int = GUEST_MIB,
    ) -> None:
        if platform.machine() != "x86_64":
            raise MissingPrerequisite("a guest runs the machine's own programs, so it needs x86-64")
        self.accelerator = "kvm" if not instructions and kvm_available() else "tcg"
        self.cpu_model = "host" if self.accelerator == "kvm" else _emulated_cpu()
        self.cpus = 1 if instructions else min(len(os.sched_getaffinity(0)), MOST_CPUS)
        self._console_log = console_log

        qemu = [
            *killed_with_parent(require("qemu-system-x86_64")),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
            *("-accel", self.accelerator, "-cpu", self.cpu_model, "-smp", str(self.cpus)),
            *("-m", f"{memory_mib}M", "-kernel", str(kernel.image)),
            *("-append", kernel_arguments(emulated=self.accelerator == "tcg")),
        ]
        if instructions:
            qemu += ["-icount", INSTRUCTION_CLOCK]
        # The initramfs lives in memory, so that no file is left to clean up.
        initramfs = os.fdopen(linux.memfd_create("initramfs"), "wb")
        with initramfs, console_log.open("wb") as log:
            self._sharing = FileSharing(kernel, memory_mib, log)
            write_initramfs(initramfs, kernel, command, instructions, self._sharing.kind)
            self.channel, qemu_channel = socket.socketpair()
            monitor, qemu_monitor = socket.socketpair()
            with qemu_channel, qemu_monitor, self._sharing.for_qemu() as sharing:
                sharing_options, sharing_descriptors = sharing
                descriptors = (initramfs.fileno(), qemu_channel.fileno(), qemu_monitor.fileno())
                self._qemu = subprocess.Popen(
                    [*qemu, *_devices(*descriptors), *sharing_options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=(*descriptors, *sharing_descriptors),
                    # Ctrl-C is for the caller, who may still have work for the guest.
                    start_new_session=True,
                )
        self._monitor = Monitor(monitor)
        if self.accelerator == "kvm":
            self._pin_cpus()

    def _pin_cpus(self) -> None:
        """Pin each of the guest's CPUs to a core of its own.

        A flow that keeps to one of the guest's CPUs would otherwise wander over the machine's.
        """
        cpus = self._monitor.execute("query-cpus-fast") or ()
        for cpu, core in zip(cpus, sorted(os.sched_getaffinity(0)), strict=False):
            os.sched_setaffinity(cpu["thread-id"], {core})

    def pause(self) -> None:
        """Stop the guest's CPUs and its clock, so that nothing in it times out meanwhile."""
        self._monitor.execute("stop")

    def resume(self) -> None:
        self._monitor.execute("cont")

    def console_tail(self, lines: int = 60) -> str:
        """Return the last lines that the kernel, the command and QEMU have written."""
        return "\n".join(self._console_log.read_text(errors="replace").splitlines()[-lines:])

    def close(self) -> None:
        """Kill the guest, which has no state worth a shutdown. Closing twice is harmless."""
        self._qemu.kill()
        self._qemu.wait(EXIT_DEADLINE_SECONDS)
        self._sharing.close()
        self._monitor.close()
        self.channel.close()


def _emulated_cpu() -> str:
    """Return QEMU's CPU model: x86-64-v2, or v3 if the machine's programs need that.

    Wider registers change the count of instructions, so they are there only where needed.
    """
    if programs_need_v3():
        return ",+".join([_CPU_OF_V2, *FLAGS_OF_V3])
    return _CPU_OF_V2


def _devices(initramfs: int, channel: int, monitor: int) -> list[str]:
    """Return QEMU's options for the console and for these descriptors, which it inherits."""
    return [
        *("-initrd", f"/proc/self/fd/{initramfs}"),
        *("-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"),
        *("-chardev", f"socket,id=monitor,fd={monitor}", "-mon", "monitor,mode=control"),
        *("-chardev", f"socket,id=channel,fd={channel}"),
        *("-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=channel"),
    ]
