"""The machine's own traffic tools and their libraries, for a container's image or a VM."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from fabricbench.host.generator import GENERATOR
from fabricbench.host.programs import SEARCH_PATH, output_of, require
from fabricbench.model.images import SCRATCH

WRITABLE_FOLDERS = (Path("/tmp"), SCRATCH)
_TOOLS = ("iperf3", "iperf", "sockperf", "nuttcp", "ping")


def tool_files(*more: str) -> dict[Path, bytes]:
    """Each file, at the path that it has on the machine."""
    found = (shutil.which(tool, path=SEARCH_PATH) for tool in _TOOLS)
    programs = [*filter(None, found), *map(require, more)]
    paths = {*map(Path, programs), *libraries_of(*programs)}
    # glibc loads this to cancel a thread, as iperf3 does from 3.16, and ldd does not list it.
    libc = next(path for path in paths if path.name.startswith("libc."))
    paths |= set(libc.parent.glob("libgcc_s.so.1"))
    paths |= set(Path("/etc").glob("ld.so.cache"))  # for libraries outside the usual folders
    paths |= {GENERATOR} if GENERATOR.is_file() else set()  # static
    return {path: path.read_bytes() for path in sorted(paths)}


def libraries_of(*programs: str) -> list[Path]:
    found = re.findall(rb"(/\S+) \(0x", output_of("ldd", *programs))
    return [Path(os.fsdecode(each)) for each in found]


def folders_for(paths: Iterable[Path]) -> list[Path]:
    """Every folder that they and the tools need, each after its parent."""
    above = {parent for path in (*paths, *WRITABLE_FOLDERS) for parent in path.parents[:-1]}
    return sorted(above | set(WRITABLE_FOLDERS))


def fingerprint(files: Mapping[Path, bytes]) -> str:
    each = [(path, hashlib.sha256(content).digest()) for path, content in files.items()]
    return hashlib.sha256(repr(each).encode()).hexdigest()[:24]
