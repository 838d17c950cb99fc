"""An unmodified daemon whose heap is watched."""

import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fabricbench.agent.process import Process
from fabricbench.errors import MissingPrerequisite
from fabricbench.model.scripts import Leak

_METERED = struct.Struct("qqq")
_OPTIONS = "exitcode=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:report_objects=1"
_WHOLE_STACKS = "fast_unwind_on_malloc=0"
_LEAST_STACKS = "malloc_context_size=2:symbolize=0"
_LEAK = re.compile(
    r"Direct leak of \d+ byte\(s\) in (\d+) object\(s\) allocated from:\n((?: +#.*\n)*)"
    r"(?:\s*Objects leaked above:\n((?:0x.*\n)*))?"
)
_SIZE = re.compile(r"\((\d+) bytes\)")
_FRAME = re.compile(r"#\d+ 0x\w+ +(?:in (\S+)|\((\S+)\))")
_ALLOCATOR = re.compile(
    r"interceptor|heap-meter|liblsan|vasprintf|^ds_|^ofpbuf_|^(__)?(nullable_)?x?(2n)?"
    r"([mcz]|re)alloc|^(__)?(nullable_)?x?(strn?dup|memdup|asprintf|posix_memalign)"
)


class Metered(NamedTuple):
    """These are the counts of heap_meter.c, in bytes."""

    heap: int
    most_heap: int
    sent: int


class Daemon:
    """A daemon that runs with our heap meter and LeakSanitizer preloaded."""

    def __init__(
        self,
        name: str,
        argv: Sequence[str | Path],
        environment: Mapping[str, str],
        preloaded: Sequence[str],
        records_callers: bool,
    ) -> None:
        """Start the daemon, in the current folder and network namespace.

        With `records_callers`, a leak says which functions allocated it, but the daemon is slow.
        """
        self._heap = Path(f"{name}.heap").absolute()
        self._heap.write_bytes(bytes(_METERED.size))
        stacks = _WHOLE_STACKS if records_callers else _LEAST_STACKS
        watching = {
            "LD_PRELOAD": " ".join(map(_without_spaces, preloaded)),
            "FABRICBENCH_HEAP": str(self._heap),
            "LSAN_OPTIONS": f"{_OPTIONS}:{stacks}",
        }
        self.process = Process(argv, {**environment, **watching})

    def metered(self) -> Metered:
        return Metered(*_METERED.unpack(self._heap.read_bytes()))

    def count_descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def leaks(self) -> list[Leak]:
        """Return what LeakSanitizer reported when the daemon exited."""
        log = self.process.output
        if "LeakSanitizer has encountered a fatal error" in log or not self.metered().most_heap:
            raise MissingPrerequisite(
                self.process.error_text(
                    "cannot be watched for leaks, which needs ptrace and a dynamically linked glibc"
                )
            )
        return parse_leaks(log)


def _without_spaces(library: str) -> str:
    """Return a name for LD_PRELOAD, which cannot quote a path. It is a link in this folder."""
    path = Path(library)
    if not path.is_absolute():
        return library
    link = Path(path.name).absolute()
    if not link.is_symlink():
        link.symlink_to(path)
    return str(link)


def parse_leaks(log: str) -> list[Leak]:
    """Read a report of LeakSanitizer. A function without a symbol is named by its address.

    Blocks to which only lost ones point are left out, since their number varies with the version.
    """
    leaks = []
    for blocks, stack, listing in _LEAK.findall(log):
        frames = [function or Path(place).name for function, place in _FRAME.findall(stack)]
        callers = tuple(frame for frame in frames if not _ALLOCATOR.search(frame))
        leaks.append(Leak(int(blocks), callers, frozenset(map(int, _SIZE.findall(listing)))))
    return leaks
