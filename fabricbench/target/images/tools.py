"""The machine's own traffic tools and their libraries, for a container's image or a VM."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from fabricbench.host.compiled import GENERATOR
from fabricbench.host.programs import SEARCH_PATH, output_of, require
from fabricbench.model.images import SCRATCH

WRITABLE_FOLDERS = (Path("/tmp"), SCRATCH)
_TOOLS = ("iperf3", "iperf", "sockperf", "nuttcp", "ping")


def tool_files(*required: str) -> dict[Path, bytes]:
    """Return the installed traffic tools, the required programs, and the libraries of both.

    Each file's content is given under the path that it has on the machine.
    """
    programs = []
    for tool in _TOOLS:
        if installed := shutil.which(tool, path=SEARCH_PATH):
            programs.append(installed)
    programs += [require(name) for name in required]
    paths = {*map(Path, programs), *libraries_of(*programs)}
    # glibc loads this to cancel a thread, as iperf3 does from 3.16, and ldd does not list it.
    libc = next(path for path in paths if path.name.startswith("libc."))
    paths |= set(libc.parent.glob("libgcc_s.so.1"))
    # The loader needs this to find libraries outside the usual folders.
    paths |= set(Path("/etc").glob("ld.so.cache"))
    if GENERATOR.is_file():  # It is static, and needs no libraries.
        paths.add(GENERATOR)
    return {path: path.read_bytes() for path in sorted(paths)}


def libraries_of(*programs: str) -> list[Path]:
    """Return the shared libraries that these programs load, as `ldd` lists them."""
    paths = re.findall(rb"(/\S+) \(0x", output_of("ldd", *programs))
    return [Path(os.fsdecode(path)) for path in paths]


def folders_for(paths: Iterable[Path]) -> list[Path]:
    """Return the folders that hold these files and those that tools write to, parents first."""
    folders = set(WRITABLE_FOLDERS)
    for path in (*paths, *WRITABLE_FOLDERS):
        folders.update(path.parents[:-1])  # The last parent is the root.
    return sorted(folders)


def fingerprint(files: Mapping[Path, bytes]) -> str:
    """Return a cache key that changes with any of these files' paths or contents."""
    digests = [(path, hashlib.sha256(content).digest()) for path, content in files.items()]
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:24]
