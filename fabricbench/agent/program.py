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
    """Anything that can raise an error, with its log, once it has died."""

    def require_alive(self) -> None: ...


@dataclass(frozen=True)
class Task:
    """A process of this kernel, as its scheduler sees it. It need not be our child."""

    pid: int

    def name(self) -> str:
        """Return the name that `ps` shows, or an empty one if the process is gone."""
        with suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{self.pid}/comm").read_text(errors="replace").strip()
        return ""

    def cpu_seconds(self) -> float:
        clock_id = ~self.pid << 3 | 2  # This is what clock_getcpuclockid(3) gives.
        return time.clock_gettime(clock_id)

    # `threads` and `states` run between any two slices, where pathlib would take most of the time.
    def threads(self) -> list[int]:
        """Return the ids of the process's threads. It has none once it is gone."""
        with suppress(FileNotFoundError, ProcessLookupError):
            return list(map(int, os.listdir(f"/proc/{self.pid}/task")))  # noqa: PTH208
        return []

    def states(self) -> set[str]:
        """Return the states that the threads are in, as the letters that `ps` shows."""
        states = set()
        for thread in self.threads():
            with (
                suppress(FileNotFoundError, ProcessLookupError),  # Threads come and go.
                io.FileIO(f"/proc/{self.pid}/task/{thread}/stat") as stat,
            ):
                after_name = stat.read(1024).rpartition(b") ")[2]
                states.add(chr(after_name[0]))
        return states

    def is_alive(self) -> bool:
        """Say whether any thread is neither a zombie nor dead."""
        return bool(self.states() - {"Z", "X"})


@dataclass(frozen=True)
class UnpinnableMainThread(Task):
    """A process that restarts its threads whenever the cores of its main thread change.

    That thread is therefore never pinned.
    """


@dataclass(frozen=True)
class Workers(Task):
    """The threads of a process other than its main one, or the main one if it has no others."""

    def threads(self) -> list[int]:
        all_threads = super().threads()
        workers = [thread for thread in all_threads if thread != self.pid]
        return workers or all_threads


@dataclass(frozen=True)
class NamedThreads(Task):
    """The threads of a process whose names start with `prefix`."""

    prefix: str

    def threads(self) -> list[int]:
        return [
            thread for thread in super().threads() if Task(thread).name().startswith(self.prefix)
        ]


class Program(ABC):
    """A program that was started in a namespace, a container or a VM."""

    name: str
    task: Task
    """The process that its CPU time is charged to. For a program in a VM, that is QEMU."""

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
    def ended_within(self, seconds: float) -> bool:
        """Wait that long at most for the program to end, and say whether it has."""

    @abstractmethod
    def proc(self, name: str) -> str:
        """Read a file in the program's own folder of /proc."""

    @abstractmethod
    def tell(self, command: str) -> None:
        """Write a line to the standard input of a program that was started as `commanded`."""

    @abstractmethod
    def ask(self, command: str | None, seconds: float) -> str | None:
        """Write `command`, if given, to a `commanded` program, and return its next line of output.

        Return None if the program ends or stays silent for `seconds`.
        """

    def bytes_moved(self) -> tuple[int, int]:
        """Return how many bytes the program has read so far, and how many it has written."""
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
        """Wait for the program to end, and return its output. Raise if it fails or is late."""
        if not self.ended_within(seconds):
            self.kill()
            raise FabricError(self.error_text(f"did not finish within {seconds:g} s"))
        if self.status:
            raise FabricError(self.error_text(self.how_it_ended()))
        return self.output

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.ended_within(5)

    def require_alive(self) -> None:
        if self.status is not None:
            raise FabricError(self.error_text(f"died: it {self.how_it_ended()}"))

    def error_text(self, what: str) -> str:
        """Word an error: the program's name, what it did, and the end of its output."""
        return with_log(f"{self.name} {what}. Its output:", self.output)

    def how_it_ended(self) -> str:
        """Return the words that follow its name, such as "exited with status 1"."""
        status = self.status or 0
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def with_log(heading: str, log: str, lines: int = 25) -> str:
    """Put the last lines of a log below a heading, indented and with secrets hidden."""
    tail = redacted(log).splitlines()[-lines:] or ["(none)"]
    return "\n    ".join([heading, *(line[:500] for line in tail)])


def holds_within(seconds: float, condition: Callable[[], object], *needed: Watched) -> bool:
    """Poll `condition`, and say whether it held in time. Raise if a needed program dies first."""
    start = time.monotonic()
    while not condition():
        for program in needed:
            program.require_alive()
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.02, 0.001 + waited / 10))
    return True
