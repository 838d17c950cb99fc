"""Sample the stacks of a sandbox's processes with perf, and trace the packets that they drop.

perf is attached to those processes and never to a CPU, so it sees no other process of the machine.
"""

import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fabricbench.agent.process import Process
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host import linux
from fabricbench.host.programs import find_perf
from fabricbench.model.evidence import Missing, Obstacle, Recording
from fabricbench.model.images import SCRATCH

_TRACING = Path("/sys/kernel/tracing")
_DATA_FILE = SCRATCH / "perf.data"
# This keeps perf from the user's configuration, and from asking a server for symbols.
_ENVIRONMENT = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
_TRIES = 3  # perf gives up if a process ends while it attaches


class Profiler:
    """Records from the moment at which it is made. If it cannot, the recording says why."""

    def __init__(
        self, period_nanoseconds: int, timer_rates: Sequence[float], timeout: float
    ) -> None:
        self._period = period_nanoseconds
        self._timer_rates = timer_rates
        self._timeout = timeout
        self._traces_drops = _has_drop_tracepoint()
        self._missing: list[Missing] = []
        self._perf: Process | None = None
        try:
            self._perf = self._start()
        except (FabricError, MissingPrerequisite) as error:
            self._missing.append(Missing(Obstacle.PERF_DID_NOT_START, str(error)))
        if self._perf and not self._traces_drops:
            self._missing.append(Missing(Obstacle.NO_DROP_TRACEPOINT))

    def stop(self) -> None:
        """End the recording, and wait until perf has written it."""
        if self._perf:
            self._perf.signal(signal.SIGINT)
            self._perf.ended_within(self._timeout)

    def read(self, roles: Mapping[int, str | None]) -> Recording:
        """Return the recording as `perf script` prints it. `roles` names some processes by id."""
        if not self._perf:
            return Recording(missing=self._missing)
        argv = [find_perf(), "script", "--input", str(_DATA_FILE), "--no-inline"]
        argv += ["-F", "sw:comm,pid,event,ip,sym,dso"]
        if self._traces_drops:
            argv += ["-F", "trace:comm,pid,event,trace"]
        with tempfile.NamedTemporaryFile(dir=SCRATCH) as output:
            script = Process(argv, _ENVIRONMENT, stdout=output.fileno())
            try:
                script.finish(self._timeout)
            except FabricError:
                return Recording(missing=[Missing(Obstacle.PROFILE_UNREADABLE, _complaint(script))])
            finally:
                _DATA_FILE.unlink(missing_ok=True)
            printed = Path(output.name).read_text(errors="replace")
        # The agent is sampled too. Unless it has a role, it is no part of the fabric.
        return Recording(printed, self._period, {os.getpid(): None, **roles}, self._missing)

    def _start(self) -> Process:
        """Attach perf to every process of the sandbox, and return it once it records."""
        argv = [find_perf(), "record", "--output", str(_DATA_FILE), "--count=1"]
        argv += ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        argv += ["--delay=-1", "--control=fd:0,1"]  # it waits for the command `enable`
        for rate in self._timer_rates:
            # Together, the timers take one sample in each period.
            period = round(self._period * sum(self._timer_rates) / rate)
            argv += ["--event", f"cpu-clock/period={period},call-graph=fp,name=cpu/"]
        if self._traces_drops:
            argv += ["--event", "skb:kfree_skb"]
        pids = _running_pids()  # the agent too, so that what it starts from now on is followed
        for _ in range(_TRIES):
            perf = Process([*argv, "--pid", ",".join(pids)], _ENVIRONMENT, commanded=True)
            if perf.ask("enable", self._timeout) == "ack":
                return perf
            perf.ended_within(1)
            perf.kill()
            pids &= _running_pids()
        raise FabricError(
            f"perf says {_complaint(perf)!r}. It needs root, and in a container CAP_PERFMON"
        )


def _running_pids() -> set[str]:
    return {folder.name for folder in Path("/proc").glob("[0-9]*")}


def _has_drop_tracepoint() -> bool:
    """Mount tracefs if need be, and tell whether the tracepoint for drops can be read there."""
    with suppress(OSError):
        if not _TRACING.is_mount():
            linux.mount_new("tracefs", _TRACING, _tracefs_options())
    return os.access(_TRACING / "events/skb/kfree_skb/format", os.R_OK)


def _tracefs_options() -> str:
    """Return the options with which tracefs is mounted elsewhere, if it is.

    All its mounts share them, and before Linux 6.1 a new mount reset those that it did not repeat.
    """
    for mount in Path("/proc/self/mountinfo").read_text().splitlines():
        *_, file_system, _source, options = mount.split()
        if file_system == "tracefs":
            return options
    return ""


def _complaint(perf: Process) -> str:
    """Return the first line of perf's output that says what went wrong."""
    for line in perf.output.splitlines():
        if line.strip() not in ("", "Error:", "Events disabled"):
            return line.strip()
    return "nothing"
