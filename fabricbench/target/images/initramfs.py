"""An initramfs that holds BusyBox, some modules and an init script."""

import os
import stat
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from fabricbench.host.packages import require_libarchive
from fabricbench.host.programs import require
from fabricbench.model.images import Kernel
from fabricbench.target.images.modules import module_contents
from fabricbench.target.images.tools import folders_for, libraries_of

_CONSOLE = Path("/dev/console")
_CONSOLE_DEVICE = (5, 1)
# This takes e_phoff, e_phentsize and e_phnum from the header of a 64-bit ELF file.
_ELF_SEGMENT_TABLE = struct.Struct("<32xQ14xHH")
_PT_INTERP = 3


def boot_files(kernel: Kernel, modules: Sequence[str], init: bytes) -> dict[Path, bytes]:
    """Return BusyBox, the init script, and the modules, numbered in the order to load them."""
    content = _busybox() | {Path("/init"): init}
    for position, module in enumerate(module_contents(kernel.modules, modules)):
        content[Path(f"/modules/{position:03}.ko")] = module
    return content


def write_archive(out: BinaryIO, content: Mapping[Path, bytes]) -> None:
    """Write these files as an initramfs. A failure to write is raised as an `OSError`."""
    require_libarchive()
    from libarchive import ArchiveError

    try:
        _write_cpio(out, content)
    except ArchiveError as error:
        raise OSError(error.errno, os.strerror(error.errno)) from None


def _write_cpio(out: BinaryIO, content: Mapping[Path, bytes]) -> None:
    from libarchive import fd_writer

    with fd_writer(out.fileno(), "cpio_newc") as archive:

        def add(path: Path, kind: int, body: bytes = b"", **attributes: object) -> None:
            name = bytes(path).removeprefix(b"/")
            archive.add_file_from_memory(name, len(body), body, kind, 0o755, **attributes)

        for folder in folders_for([*content, _CONSOLE]):
            add(folder, stat.S_IFDIR)
        add(_CONSOLE, stat.S_IFCHR, rdev=_CONSOLE_DEVICE)
        for path, body in content.items():
            add(path, stat.S_IFREG, body)


def _busybox() -> dict[Path, bytes]:
    """Return the machine's BusyBox, with its libraries if it is linked dynamically."""
    path = require("busybox")
    program = Path(path).read_bytes()
    content = {Path("/bin/busybox"): program}
    if _is_dynamic(program):
        for library in libraries_of(path):
            content[library] = library.read_bytes()
    return content


def _is_dynamic(program: bytes) -> bool:
    """Say whether an ELF program has a segment that names a dynamic loader."""
    table_offset, entry_size, entries = _ELF_SEGMENT_TABLE.unpack_from(program)
    for number in range(entries):
        (segment_type,) = struct.unpack_from("<I", program, table_offset + number * entry_size)
        if segment_type == _PT_INTERP:
            return True
    return False
