"""A program that the agent starts on its own kernel."""

import os
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fabricbench.agent.program import Program, Task
from fabricbench.errors import FabricError
from fabricbench.host import linux
from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.images import SCRATCH
from fabricbench.model.text import printable


@dataclass(frozen=True)
class _Child(Task):
    """A child of the agent, whose CPU time is still known once it has been reaped."""

    final_cpu: list[float] = field(default_factory=list, compare=False)
    """Empty while the child runs, and then its CPU seconds. A list, since the class is frozen."""

    def cpu_seconds(self) -> float:
        return self.final_cpu[0] if self.final_cpu else super().cpu_seconds()


class Process(Program):
    """A child of the agent, with its output in a scratch file."""

    task: _Child

    def __init__(
        self,
        argv: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        before_exec: Callable[[], None] | None = None,
        stdout: int | None = None,
        commanded: bool = False,
    ) -> None:
        """Start the program.

        If `stdout` is a descriptor, `output` holds only the standard error. A `commanded` program
        has its standard input and output on a socket, for `tell` and `ask`.
        """
        # A build of OVS without DPDK gets the name that `alternatives` would give it.
        self.name = Path(argv[0]).name.removesuffix(".nodpdk")
        log_descriptor, log_path = tempfile.mkstemp(dir=SCRATCH, prefix="output-")
        self._log = Path(log_path)
        self._commands: socket.socket | None = None
        self._unread = b""
        child_end = None
        stdin = subprocess.DEVNULL
        if commanded:
            self._commands, child_end = socket.socketpair()
            stdin = stdout = child_end.fileno()
        try:
            self._popen = subprocess.Popen(
                [str(argv[0]).removesuffix(".nodpdk"), *argv[1:]],
                executable=argv[0],
                stdin=stdin,
                stdout=stdout or log_descriptor,
                stderr=log_descriptor,
                # The C locale keeps the tools' text as the parsers know it.
                env={**os.environ, "PATH": SEARCH_PATH, "LC_ALL": "C", **(environment or {})},
                preexec_fn=before_exec,
            )
        except OSError as error:
            raise FabricError(f"cannot start {argv[0]}: {error.strerror}") from None
        finally:
            os.close(log_descriptor)
            if child_end:
                child_end.close()
        self.pid = self._popen.pid
        self.task = _Child(self.pid)

    @property
    def output(self) -> str:
        return printable(self._log.read_text(errors="replace"))

    def discard(self) -> None:
        """End the program and remove its output, which takes up the sandbox's memory."""
        self.kill()
        self._log.unlink()

    @property
    def status(self) -> int | None:
        if self._popen.returncode is None:
            pid, status, usage = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self._popen.returncode = os.waitstatus_to_exitcode(status)
                self.task.final_cpu.append(usage.ru_utime + usage.ru_stime)
        return self._popen.returncode

    def proc(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def tell(self, command: str) -> None:
        assert self._commands
        with suppress(OSError):  # The program has ended. The wait for its reply will find that.
            self._commands.sendall(f"{command}\n".encode())

    def ask(self, command: str | None, seconds: float) -> str | None:
        assert self._commands
        self._commands.settimeout(seconds)
        if command:
            self.tell(command)
        with suppress(OSError):  # The program has ended, or is silent.
            while b"\n" not in self._unread:
                received = self._commands.recv(1 << 16)
                if not received:
                    break
                self._unread += received
        line, newline, self._unread = self._unread.partition(b"\n")
        return line.decode() if newline else None

    def signal(self, number: signal.Signals) -> None:
        if self.status is None:
            os.kill(self.pid, number)

    def ended_within(self, seconds: float) -> bool:
        if self.status is None:
            descriptor = linux.pidfd_open(self.pid)
            exit_event = select.poll()
            exit_event.register(descriptor)
            exit_event.poll(seconds * 1000)
            os.close(descriptor)
        return self.status is not None
