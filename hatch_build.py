"""Compile the traffic generator and the heap meter into the package, by a compiler from PyPI."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ROOT = Path(__file__).parent
_OUTPUT = _ROOT / "fabricbench/host/bin"
_STAMP = _OUTPUT / "sources.sha256"
_MACHINES = ("x86_64", "aarch64")
_BINARIES = ("generator-{}", "heap-meter-{}.so")


class GeneratorHook(BuildHookInterface[Any]):
    """This hook compiles both, unless the binaries are from today's sources."""

    def dependencies(self) -> list[str]:
        """Ask for the compiler only if it is needed, since it is a large download."""
        return [] if _is_up_to_date() else ["ziglang>=0.15.2,<0.16"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not _is_up_to_date():
            _OUTPUT.mkdir(exist_ok=True)
            with ThreadPoolExecutor() as threads:
                list(threads.map(_compile, _MACHINES))
            _STAMP.write_text(_digest())
        build_data["artifacts"] += [
            f"/{_OUTPUT.relative_to(_ROOT)}/{name.format('*')}" for name in _BINARIES
        ]


def _compile(machine: str) -> None:
    generator, heap_meter = (str(_OUTPUT / name.format(machine)) for name in _BINARIES)
    _run_compiler("generator", f"{machine}-linux-musl", "-static", "-o", generator)
    # This one is loaded into the machine's own daemons, so it must suit any glibc that they use.
    _run_compiler("heap_meter", f"{machine}-linux-gnu.2.17", "-shared", "-o", heap_meter)


def _run_compiler(folder: str, target: str, *output: str) -> None:
    flags = (_ROOT / folder / "compile_flags.txt").read_text().split()
    command = [sys.executable, "-m", "ziglang", "cc", f"--target={target}", *flags, "-O2", "-s"]
    # Otherwise zig's cache would stay in the user's home.
    caches = dict.fromkeys(
        ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(_ROOT / "build/zig")
    )
    sources = sorted(_ROOT.glob(f"{folder}/*.c"))
    subprocess.run([*command, *output, *sources], env=caches | os.environ, check=True)


def _digest() -> str:
    """Return a hash of the sources, which tells whether the binaries are up to date."""
    sources = [
        Path(__file__),
        *sorted(_ROOT.glob("generator/*.[ch]")),
        *_ROOT.glob("heap_meter/*.c"),
    ]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _is_up_to_date() -> bool:
    is_whole = all(
        (_OUTPUT / name.format(machine)).exists() for name in _BINARIES for machine in _MACHINES
    )
    return is_whole and _STAMP.exists() and _STAMP.read_text() == _digest()
