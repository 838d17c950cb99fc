"""The guest's first file system: BusyBox, the modules that reach the machine's files, and init."""

import shlex
import struct
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from virtme.cpiowriter import CpioWriter

from fabricbench.errors import MissingPrerequisite
from fabricbench.guest.kernel import Kernel
from fabricbench.guest.modules import PRELOADED_MODULES, boot_modules
from fabricbench.programs import SEARCH_PATH, require

_SCRIPTS = files("fabricbench.guest")
_CONSOLE_DEVICE = (5, 1)
_PT_INTERP = 3


def write_initramfs(out: BinaryIO, kernel: Kernel, command: list[str]) -> None:
    archive = CpioWriter(out)
    for folder in (b"bin", b"dev", b"modules"):
        archive.mkdir(folder, 0o755)
    archive.mkchardev(b"dev/console", _CONSOLE_DEVICE, 0o600)
    archive.write_file(b"bin/busybox", _static_busybox(), 0o755)
    archive.write_file(b"init", (_SCRIPTS / "init.sh").read_bytes(), 0o755)
    archive.write_file(b"start.sh", (_SCRIPTS / "start.sh").read_bytes(), 0o644)
    archive.write_file(b"settings", _settings(kernel, command), 0o644)
    for position, module in enumerate(boot_modules(kernel.modules)):
        archive.write_file(b"modules/%03d.ko" % position, module, 0o644)
    archive.write_trailer()
    out.flush()


def _settings(kernel: Kernel, command: list[str]) -> bytes:
    """Shell assignments for the scripts: the kernel's command line is short and drops quotes."""
    variables = {
        "modules": str(kernel.modules),
        "preloaded": " ".join(PRELOADED_MODULES),
        "modprobe": require("modprobe"),
        "unshare": require("unshare"),
        "command_path": SEARCH_PATH,
        "folder": str(Path.cwd()),
    }
    lines = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return "\n".join([*lines, f"set -- {shlex.join(command)}\n"]).encode(errors="surrogateescape")


def _static_busybox() -> bytes:
    path = require("busybox")
    program = Path(path).read_bytes()
    table, entry_size, entries = struct.unpack_from("<32xQ14xHH", program)
    segments = (struct.unpack_from("<I", program, table + n * entry_size) for n in range(entries))
    if (_PT_INTERP,) in segments:
        raise MissingPrerequisite(
            f"a guest kernel needs a static busybox, and {path} is not: "
            "apt-get install busybox-static"
        )
    return program
