"""Sample the stacks of a sandbox's processes with perf, and trace the packets that they drop.

perf is attached to those processes and never to a CPU, so it sees no other of the machine's.
"""

import os
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fabricbench.agent.process import Process
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host import linux
from fabricbench.host.programs import find_perf
from fabricbench.model.evidence import Recording
from fabricbench.model.images import SCRATCH
from fabricbench.model.workloads import Clock

_TRACING = Path("/sys/kernel/tracing")
# Neither the user's configuration, nor a server of symbols.
_ENVIRONMENT = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
_TRIES = 3  # it gives up if a process ends while it attaches
# On the instruction clock nothing jitters, so one timer falls into step with a flow, and meets it
# at the same few places. Several, at unrelated rates, keep each other out of step.
_RATES_OF_TIMERS = {"wall": [1.0], "instructions": [n**0.5 for n in (2, 3, 5, 7)]}
_FIELDS = ("-F", "sw:comm,pid,event,ip,sym,dso")
_DROP_FIELDS = ("-F", "trace:comm,pid,event,trace")


class Profiler:
    """It records from the start. Whatever keeps it from that is told, and is no error."""

    def __init__(self, period_nanoseconds: int, clock: Clock, timeout: float) -> None:
        self._period, self._timeout = period_nanoseconds, timeout
        self._rates = _RATES_OF_TIMERS[clock]
        self._missing: list[str] = []
        self._perf: Process | None = None
        try:
            self._perf = self._start()
        except (FabricError, MissingPrerequisite) as error:
            self._missing = [f"There is no profile, and no drop reasons: {error}"]

    def stop(self) -> None:
        if self._perf:
            self._perf.signal(signal.SIGINT)
            self._perf.ended_within(self._timeout)

    def read(self, roles: Mapping[int, str | None]) -> Recording:
        if not self._perf:
            return Recording(missing=self._missing)
        fields = [*_FIELDS, *(() if self._missing else _DROP_FIELDS)]
        with tempfile.NamedTemporaryFile(dir=SCRATCH) as text:
            argv = [find_perf(), "script", "--input", str(self._data), "--no-inline", *fields]
            script = Process(argv, _ENVIRONMENT, stdout=text.fileno())
            try:
                script.finish(self._timeout)
            except FabricError:
                return Recording(missing=[f"perf cannot read its profile: {_complaint(script)}"])
            finally:
                self._data.unlink(missing_ok=True)
            printed = Path(text.name).read_text(errors="replace")
        return Recording(printed, self._period, {**roles, os.getpid(): None}, self._missing)

    @property
    def _data(self) -> Path:
        return SCRATCH / "perf.data"

    def _start(self) -> Process:
        argv = [find_perf(), "record", "--output", str(self._data), "--count=1"]
        argv += ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        argv += ["--delay=-1", "--control=fd:0,1"]
        for rate in self._rates:
            period = round(self._period * sum(self._rates) / rate)
            argv += ["--event", f"cpu-clock/period={period},call-graph=fp,name=cpu/"]
        if _has_drop_tracepoint():
            argv += ["--event", "skb:kfree_skb"]
        else:
            self._missing = [
                "There are no drop reasons: the tracepoint skb:kfree_skb needs root, and a kernel "
                "with CONFIG_EVENT_TRACING"
            ]
        pids = _pids()  # the agent too, so that what it starts from now on is followed
        for _ in range(_TRIES):
            perf = Process([*argv, "--pid", ",".join(pids)], _ENVIRONMENT, commanded=True)
            if perf.ask("enable", self._timeout) == "ack":
                return perf
            perf.ended_within(1)
            perf.kill()
            pids &= _pids()
        raise FabricError(
            f"perf says {_complaint(perf)!r}. It needs root, and in a container CAP_PERFMON"
        )


def _pids() -> set[str]:
    return {each.name for each in Path("/proc").glob("[0-9]*")}


def _has_drop_tracepoint() -> bool:
    with suppress(OSError):
        if not _TRACING.is_mount():
            linux.mount_new("tracefs", _TRACING, _tracefs_options())
    return os.access(_TRACING / "events/skb/kfree_skb/format", os.R_OK)


def _tracefs_options() -> str:
    """All mounts share them, and before Linux 6.1 a new one reset those that it did not repeat."""
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines())
    return next((each[-1] for each in mounts if each[-3] == "tracefs"), "")


def _complaint(perf: Process) -> str:
    said = [line.strip() for line in perf.output.splitlines()]
    return next((line for line in said if line not in ("", "Error:", "Events disabled")), "nothing")
