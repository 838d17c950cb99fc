"""How a guest sees the machine's files: by 9p, or else by virtiofs."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.programs import killed_with_parent, output_of, require
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.images import Kernel

_QEMU_OPTIONS_FOR_9P = [
    *("-fsdev", "local,id=machine,path=/,security_model=none,readonly=on,multidevs=remap"),
    *("-device", "virtio-9p-pci,fsdev=machine,mount_tag=machine"),
]

# A version that can stop announcing submounts announces them by default. The guest would make an
# automount point of each, and overlayfs refuses those with "Object is remote".
_NEWER_VIRTIOFSD_OPTIONS = ("--readonly", "--no-announce-submounts")


class FileSharing:
    """Shares the machine's root folder with one guest, in a way that it and QEMU both support."""

    def __init__(self, kernel: Kernel, memory_mib: int, log: IO[bytes]) -> None:
        self.kind = "9p" if "9p" in kernel.file_sharing and _qemu_has_9p() else "virtiofs"
        if self.kind not in kernel.file_sharing:
            raise MissingPrerequisite(f"this QEMU has no 9p, and {kernel.release} no virtiofs")
        self._memory_mib = memory_mib
        self._log = log
        self._daemon: subprocess.Popen[bytes] | None = None

    @contextmanager
    def for_qemu(self) -> Iterator[tuple[list[str], list[int]]]:
        """Give QEMU's options and the descriptors that it must inherit. Start QEMU in the block."""
        if self.kind == "9p":
            yield _QEMU_OPTIONS_FOR_9P, []
            return
        with socket.socket(socket.AF_UNIX) as client:
            self._start_virtiofsd(client)
            options = [
                *("-object", f"memory-backend-memfd,id=ram,size={self._memory_mib}M,share=on"),
                *("-machine", "memory-backend=ram"),
                *("-chardev", f"socket,id=machine,fd={client.fileno()}"),
                *("-device", "vhost-user-fs-pci,chardev=machine,tag=machine"),
            ]
            yield options, [client.fileno()]

    def close(self) -> None:
        if self._daemon:
            self._daemon.kill()
            self._daemon.wait()

    def _start_virtiofsd(self, client: socket.socket) -> None:
        """Start a virtiofsd to which `client` is already connected.

        Its socket is deleted before it starts, so that nobody else can ask it for files.
        """
        command = killed_with_parent(*_virtiofsd())
        with socket.socket(socket.AF_UNIX) as listener:
            with temporary_folder() as folder:
                listener.bind(str(folder / "s"))
                listener.listen()
                client.connect(str(folder / "s"))
            self._daemon = subprocess.Popen(
                [*command, f"--fd={listener.fileno()}"],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )


@cache
def _qemu_has_9p() -> bool:
    return b"virtio-9p-pci" in output_of("qemu-system-x86_64", "-device", "help")


@cache
def _virtiofsd() -> list[str]:
    """Return the command for whichever virtiofsd is installed.

    QEMU had one in C until 7.2. Its successor in Rust has other options, and needs no root.
    """
    program = require("virtiofsd")
    usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    if b"--shared-dir" in usage:
        options = [option for option in _NEWER_VIRTIOFSD_OPTIONS if option.encode() in usage]
        return [program, "--shared-dir=/", "--sandbox=none", "--cache=always", *options]
    if os.geteuid():
        raise MissingPrerequisite("this virtiofsd needs root: run it with sudo")
    return [program, "-f", "-o", "source=/,sandbox=chroot,cache=always,log_level=warn"]
