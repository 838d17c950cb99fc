"""Programs that the agent starts, with their output, CPU time and deadlines."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fabricbench.errors import FabricError
from fabricbench.programs import SEARCH_PATH

SCRATCH = Path("/run/fabricbench")
"""Each sandbox has a tmpfs of its own at /run, so this vanishes with it."""

_TAIL_LINES = 25


class Process:
    def __init__(
        self,
        argv: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        before_exec: Callable[[], None] | None = None,
    ) -> None:
        self.name = Path(argv[0]).name
        descriptor, path = tempfile.mkstemp(dir=SCRATCH, prefix="output-")
        self._log = Path(path)
        try:
            self._popen = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=descriptor,
                stderr=descriptor,
                # The C locale keeps the tools' text as the parsers know it.
                env={**os.environ, "PATH": SEARCH_PATH, "LC_ALL": "C", **(environment or {})},
                preexec_fn=before_exec,
            )
        except OSError as error:
            raise FabricError(f"cannot start {argv[0]}: {error.strerror}") from None
        finally:
            os.close(descriptor)
        self.pid = self._popen.pid
        self._final_cpu = 0.0

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def status(self) -> int | None:
        """The exit status, or None while it runs."""
        if self._popen.returncode is None:
            pid, status, usage = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self._popen.returncode = os.waitstatus_to_exitcode(status)
                self._final_cpu = usage.ru_utime + usage.ru_stime
        return self._popen.returncode

    def cpu_seconds(self) -> float:
        if self.status is not None:
            return self._final_cpu
        return time.clock_gettime(~self.pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives

    def bytes_moved(self) -> tuple[int, int]:
        """Bytes that its read and write calls have moved so far."""
        self.require_alive()
        fields = Path(f"/proc/{self.pid}/io").read_text().split()
        return int(fields[1]), int(fields[3])

    def threads(self) -> list[int]:
        self.require_alive()
        return [int(thread.name) for thread in Path(f"/proc/{self.pid}/task").iterdir()]

    def is_busy(self) -> bool:
        """Whether any of its threads has a CPU or is waiting for one."""
        for thread in self.threads():
            with suppress(FileNotFoundError, ProcessLookupError):  # threads come and go
                if b") R " in Path(f"/proc/{self.pid}/task/{thread}/stat").read_bytes():
                    return True
        return False

    def signal(self, number: signal.Signals) -> None:
        if self.status is None:
            os.kill(self.pid, number)

    def ended_within(self, seconds: float) -> bool:
        if self.status is None:
            descriptor = os.pidfd_open(self.pid)
            exit_event = select.poll()
            exit_event.register(descriptor)
            exit_event.poll(seconds * 1000)
            os.close(descriptor)
        return self.status is not None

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
        tail = self.output.splitlines()[-_TAIL_LINES:] or ["(none)"]
        return "\n    ".join([f"{self.name} {what}. Its output:", *(line[:500] for line in tail)])

    def _ending(self) -> str:
        status = self.status or 0
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def holds_within(seconds: float, condition: Callable[[], object], *needed: Process) -> bool:
    """Poll `condition` until it holds or time is up. Raises if a needed process dies first."""
    start = time.monotonic()
    while not condition():
        for process in needed:
            process.require_alive()
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.02, 0.001 + waited / 10))
    return True
