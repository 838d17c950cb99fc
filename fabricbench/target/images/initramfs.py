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

_CONSOLE, _CONSOLE_DEVICE = Path("/dev/console"), (5, 1)
_PT_INTERP = 3


def boot_files(kernel: Kernel, modules: Sequence[str], init: bytes) -> dict[Path, bytes]:
    content = _busybox() | {Path("/init"): init}
    for position, module in enumerate(module_contents(kernel.modules, modules)):
        content[Path(f"/modules/{position:03}.ko")] = module
    return content


def write_archive(out: BinaryIO, content: Mapping[Path, bytes]) -> None:
    require_libarchive()
    from libarchive import ArchiveError

    try:
        _write_cpio(out, content)
    except ArchiveError as error:
        raise OSError(error.errno, os.strerror(error.errno)) from None


def _write_cpio(out: BinaryIO, content: Mapping[Path, bytes]) -> None:
    from libarchive import fd_writer

    with fd_writer(out.fileno(), "cpio_newc") as archive:

        def add(path: Path, kind: int, body: bytes = b"", **more: object) -> None:
            archive.add_file_from_memory(bytes(path)[1:], len(body), body, kind, 0o755, **more)

        for folder in folders_for([*content, _CONSOLE]):
            add(folder, stat.S_IFDIR)
        add(_CONSOLE, stat.S_IFCHR, rdev=_CONSOLE_DEVICE)
        for path, body in content.items():
            add(path, stat.S_IFREG, body)


def _busybox() -> dict[Path, bytes]:
    """With its libraries, if it is linked dynamically."""
    path = require("busybox")
    program = Path(path).read_bytes()
    table, entry_size, entries = struct.unpack_from("<32xQ14xHH", program)
    segments = (struct.unpack_from("<I", program, table + n * entry_size) for n in range(entries))
    libraries = libraries_of(path) if (_PT_INTERP,) in segments else ()
    return {Path("/bin/busybox"): program} | {each: each.read_bytes() for each in libraries}
