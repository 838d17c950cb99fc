"""The guest's first file system: BusyBox, the modules that reach the machine's files, and init."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from fabricbench.host.programs import SEARCH_PATH, require
from fabricbench.model.images import Kernel
from fabricbench.target.images.initramfs import boot_files, write_archive
from fabricbench.target.images.modules import BOOT_MODULES, FILE_SHARING, PRELOADED_MODULES

_SCRIPTS = files("fabricbench.target.guest")


def write_initramfs(
    out: BinaryIO,
    kernel: Kernel,
    command: list[str],
    instructions: bool = False,
    sharing: str = "9p",
) -> None:
    """Write an initramfs that mounts the machine's files by `sharing`, and then runs `command`."""
    modules = (*BOOT_MODULES, *FILE_SHARING[sharing])
    content = boot_files(kernel, modules, init=(_SCRIPTS / "init.sh").read_bytes())
    content[Path("/start.sh")] = (_SCRIPTS / "start.sh").read_bytes()
    content[Path("/settings")] = _settings(kernel, command, instructions, sharing)
    write_archive(out, content)


def _settings(kernel: Kernel, command: list[str], instructions: bool, sharing: str) -> bytes:
    """Return the shell assignments that init.sh and start.sh read.

    They go in a file, since the kernel's command line is short and drops quotes.
    """
    variables = {
        "sharing": sharing,
        "modules": str(kernel.modules),
        "preloaded": " ".join(PRELOADED_MODULES),
        "modprobe": require("modprobe"),
        "unshare": require("unshare"),
        "command_path": SEARCH_PATH,
        # In Linux 6.1, all packets wait for this thread once it is awake. Behind a flow at
        # real-time priority they would gather into batches, by chance.
        "hurried_thread": "ksoftirqd/0" if instructions else "",
        # From Linux 6.12, other tasks take 50 ms a second from a real-time flow, all at once.
        "fair_nanoseconds": "1000000" if instructions else "",
        "folder": str(Path.cwd()),
    }
    lines = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return "\n".join([*lines, f"set -- {shlex.join(command)}\n"]).encode(errors="surrogateescape")
