"""How a guest sees the machine's files: by 9p, or else by virtiofs."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.programs import dying_with_us, output_of, require
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.images import Kernel

_NINE_P = [
    *("-fsdev", "local,id=machine,path=/,security_model=none,readonly=on,multidevs=remap"),
    *("-device", "virtio-9p-pci,fsdev=machine,mount_tag=machine"),
]

# A version that can stop announcing submounts announces them by default. The guest would make an
# automount point of each, and overlayfs refuses those with "Object is remote".
_OF_NEWER_VERSIONS = ("--readonly", "--no-announce-submounts")


class FileSharing:
    def __init__(self, kernel: Kernel, memory_mib: int, log: IO[bytes]) -> None:
        self.kind = "9p" if "9p" in kernel.file_sharing and _qemu_has_9p() else "virtiofs"
        if self.kind not in kernel.file_sharing:
            raise MissingPrerequisite(f"this QEMU has no 9p, and {kernel.release} no virtiofs")
        self._memory_mib, self._log = memory_mib, log
        self._daemon: subprocess.Popen[bytes] | None = None

    @contextmanager
    def for_qemu(self) -> Iterator[tuple[list[str], list[int]]]:
        """Its options, and the descriptors that it must inherit."""
        if self.kind == "9p":
            yield _NINE_P, []
            return
        with socket.socket(socket.AF_UNIX) as client:
            self._serve(client)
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

    def _serve(self, client: socket.socket) -> None:
        """Its socket loses its name before it starts, so nobody else can ask it for files."""
        command = dying_with_us(*_virtiofsd())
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
    """QEMU had one in C until 7.2. Its successor has other options, and needs no root."""
    program = require("virtiofsd")
    usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    if b"--shared-dir" in usage:
        options = [option for option in _OF_NEWER_VERSIONS if option.encode() in usage]
        return [program, "--shared-dir=/", "--sandbox=none", "--cache=always", *options]
    if os.geteuid():
        raise MissingPrerequisite("this virtiofsd needs root: run it with sudo")
    return [program, "-f", "-o", "source=/,sandbox=chroot,cache=always,log_level=warn"]
