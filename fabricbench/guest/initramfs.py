"""The guest's first file system: BusyBox, the modules that reach the machine's files, and init."""

import shlex
import struct
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from virtme.cpiowriter import CpioWriter

from fabricbench.errors import MissingPrerequisite
from fabricbench.guest.kernel import Kernel
from fabricbench.guest.modules import BOOT_MODULES, PRELOADED_MODULES, module_contents
from fabricbench.programs import SEARCH_PATH, require
from fabricbench.toolbox import folders_for

_SCRIPTS = files("fabricbench.guest")
_CONSOLE, _CONSOLE_DEVICE = Path("/dev/console"), (5, 1)
_PT_INTERP = 3


def write_initramfs(out: BinaryIO, kernel: Kernel, command: list[str]) -> None:
    content = boot_files(kernel, BOOT_MODULES, (_SCRIPTS / "init.sh").read_bytes())
    content[Path("/start.sh")] = (_SCRIPTS / "start.sh").read_bytes()
    content[Path("/settings")] = _settings(kernel, command)
    write_archive(out, content)


def boot_files(kernel: Kernel, modules: Sequence[str], init: bytes) -> dict[Path, bytes]:
    content = {Path("/bin/busybox"): static_busybox(), Path("/init"): init}
    for position, module in enumerate(module_contents(kernel.modules, modules)):
        content[Path(f"/modules/{position:03}.ko")] = module
    return content


def write_archive(out: BinaryIO, content: Mapping[Path, bytes]) -> None:
    archive = CpioWriter(out)
    for folder in folders_for([*content, _CONSOLE]):
        archive.mkdir(bytes(folder)[1:], 0o755)
    archive.mkchardev(bytes(_CONSOLE)[1:], _CONSOLE_DEVICE, 0o600)
    for path, body in content.items():
        archive.write_file(bytes(path)[1:], body, 0o755)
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


def static_busybox() -> bytes:
    path = require("busybox")
    program = Path(path).read_bytes()
    table, entry_size, entries = struct.unpack_from("<32xQ14xHH", program)
    segments = (struct.unpack_from("<I", program, table + n * entry_size) for n in range(entries))
    if (_PT_INTERP,) in segments:
        raise MissingPrerequisite(
            f"a guest needs a static busybox, and {path} is not: apt-get install busybox-static"
        )
    return program
