"""Run scripts on the new and the old side at once."""

from typing import NamedTuple

from fabricbench.host.preloaded import libraries_to_preload
from fabricbench.host.programs import require
from fabricbench.model.messages import RunScript
from fabricbench.model.scripts import Script, Transcript
from fabricbench.sampling.budget import Budget
from fabricbench.target.builds import Build
from fabricbench.target.connection import gather

_SLOWNESS_IF_RECORDING_CALLERS = 20


class Transcripts(NamedTuple):
    new: Transcript
    old: Transcript

    @property
    def has_hung(self) -> bool:
        return any(each.breakdown and each.breakdown.is_hang for each in self)


class ScriptPair:
    """The sandboxes of two builds, in which each script starts daemons of its own."""

    def __init__(self, new: Build, old: Build, budget: Budget) -> None:
        require("ip")
        require("openssl")
        self._builds = new, old
        self._budget = budget
        self._preloaded = libraries_to_preload()
        self.timeout = max(build.connection.target.timeout for build in self._builds)
        """The seconds that a usual script may take. Each takes less than a tenth of that."""

    def run(self, script: Script, seconds: float = 0, records_callers: bool = False) -> Transcripts:
        """Run a script on both sides. Unless it gets `seconds`, it may take the whole timeout."""
        self._budget.require()
        seconds = seconds or self.timeout * script.slow_by
        if records_callers:
            seconds *= _SLOWNESS_IF_RECORDING_CALLERS
        request = RunScript(script, seconds, self._preloaded, records_callers)
        return Transcripts(*gather([build.send(request, seconds) for build in self._builds]))
