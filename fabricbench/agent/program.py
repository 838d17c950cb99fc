"""A running program, wherever it runs, and waiting on conditions that need it alive."""

import io
import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.model.text import redacted


class Watched(Protocol):
    def require_alive(self) -> None: ...


@dataclass(frozen=True)
class Task:
    """A process of this kernel, as its scheduler sees it. It need not be our child."""

    pid: int

    def name(self) -> str:
        with suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{self.pid}/comm").read_text(errors="replace").strip()
        return ""

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives

    # These run between any two slices, where pathlib would be most of their time.
    def threads(self) -> list[int]:
        with suppress(FileNotFoundError, ProcessLookupError):
            return list(map(int, os.listdir(f"/proc/{self.pid}/task")))  # noqa: PTH208
        return []

    def states(self) -> set[str]:
        """Of its threads, as `ps` writes them. It has none once it is gone."""
        found = set()
        for thread in self.threads():
            with (
                suppress(FileNotFoundError, ProcessLookupError),  # threads come and go
                io.FileIO(f"/proc/{self.pid}/task/{thread}/stat") as stat,
            ):
                found.add(chr(stat.read(1024).rpartition(b") ")[2][0]))
        return found

    def is_alive(self) -> bool:
        return bool(self.states() - {"Z", "X"})


@dataclass(frozen=True)
class CountsCores(Task):
    """It restarts its threads when the cores of its first one change, so that is never pinned."""


@dataclass(frozen=True)
class Workers(Task):
    """A process without its first thread, if it has others."""

    def threads(self) -> list[int]:
        every = super().threads()
        return [each for each in every if each != self.pid] or every


@dataclass(frozen=True)
class NamedThreads(Task):
    """Those of a process whose names start alike."""

    prefix: str

    def threads(self) -> list[int]:
        return [each for each in super().threads() if Task(each).name().startswith(self.prefix)]


class Program(ABC):
    name: str
    task: Task
    """The process whose CPU time it uses: for a program in a VM, QEMU."""

    @property
    @abstractmethod
    def output(self) -> str: ...

    @property
    @abstractmethod
    def status(self) -> int | None:
        """The exit status, or None while it runs. A signal's number is negated."""

    @abstractmethod
    def signal(self, number: signal.Signals) -> None: ...

    @abstractmethod
    def ended_within(self, seconds: float) -> bool: ...

    @abstractmethod
    def proc(self, name: str) -> str:
        """One of its files in /proc."""

    @abstractmethod
    def tell(self, command: str) -> None:
        """Give a commanded program a line."""

    @abstractmethod
    def ask(self, command: str | None, seconds: float) -> str | None:
        """Give a commanded program a line, if any, and return its next. None if there is none."""

    def bytes_moved(self) -> tuple[int, int]:
        """Bytes that its read and write calls have moved so far."""
        self.require_alive()
        try:
            fields = self.proc("io").split()
        except FileNotFoundError:
            self.require_alive()
            raise MissingPrerequisite(
                "iperf3's progress is read from /proc/PID/io, which this kernel lacks, as WSL2's "
                "does: leave out --traffic tools, udp_sweep and pdr, or use --kernel"
            ) from None
        return int(fields[1]), int(fields[3])

    def finish(self, seconds: float) -> str:
        """Its output, once it has ended well."""
        if not self.ended_within(seconds):
            self.kill()
            raise FabricError(self.report(f"did not finish within {seconds:g} s"))
        if self.status:
            raise FabricError(self.report(self._ending()))
        return self.output

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.ended_within(5)

    def require_alive(self) -> None:
        if self.status is not None:
            raise FabricError(self.report(f"died: it {self._ending()}"))

    def report(self, what: str) -> str:
        return with_log(f"{self.name} {what}. Its output:", self.output)

    def _ending(self) -> str:
        status = self.status or 0
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def with_log(heading: str, log: str, lines: int = 25) -> str:
    tail = redacted(log).splitlines()[-lines:] or ["(none)"]
    return "\n    ".join([heading, *(line[:500] for line in tail)])


def holds_within(seconds: float, condition: Callable[[], object], *needed: Watched) -> bool:
    """Poll `condition` until it holds or time is up. Raises if something needed dies first."""
    start = time.monotonic()
    while not condition():
        for each in needed:
            each.require_alive()
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.02, 0.001 + waited / 10))
    return True
