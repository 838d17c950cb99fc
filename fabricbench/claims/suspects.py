"""Find out whether a figure that looked worse once is worse, and which few steps show that."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from fabricbench.model.findings import Finding
from fabricbench.model.scripts import Script
from fabricbench.sampling.script_pair import ScriptPair
from fabricbench.walks import shell
from fabricbench.walks.detectors import Figure, Key, figures_of, is_worse, up_to_its_reading
from fabricbench.walks.shrinking import shrunk

# However noisy two equal sides are, all runs of one are worse than all of the other in at most one
# such trial of 252. A detector's allowance makes that far rarer still.
_RUNS_TO_CONFIRM = 5
_MOST_TRIALS = 80
_MOST_TRIALS_THAT_HANG = 6
# A hang costs each run its whole time, so that is cut to a multiple of what the old side needs.
_PATIENCE = 4
_LEAST_SHARE_OF_TIMEOUT = 0.15


class _Both(NamedTuple):
    new: Figure
    old: Figure
    has_hung: bool


def confirmed(pair: ScriptPair, script: Script, key: Key, usual_seconds: float) -> Finding | None:
    """Return the finding, with the fewest steps that still show it, if the figure is worse.

    The run in which it first looked worse does not count: among thousands of figures, some look
    worse by chance. `usual_seconds` is the time in which the old side ran the script.
    """
    seconds = pair.timeout * script.slow_by
    if key.detector == "breakdown":
        seconds = _PATIENCE * usual_seconds + _LEAST_SHARE_OF_TIMEOUT * seconds
    suspect = _Suspect(pair, key, seconds)
    figures = suspect.if_worse(script, _RUNS_TO_CONFIRM)
    if not figures:
        return None

    small = suspect.shrunk(script)
    # Noise may have misled the shrinking, and then the whole script stands.
    if small != script and (of_small := suspect.if_worse(small, runs=2)):
        script, figures = small, of_small
    if key.detector == "leak":
        figures = suspect.figures(script, records_callers=True) or figures

    new, old, _ = figures
    commands = shell.for_shell(script, key)
    return Finding(*key, new.value, old.value, commands, new.evidence, old.evidence)


@dataclass(frozen=True)
class _Suspect:
    """One figure, which is read on both sides from runs that may each take `seconds`."""

    pair: ScriptPair
    key: Key
    seconds: float

    def if_worse(self, script: Script, runs: int) -> _Both | None:
        """Return the last figures, if each run of the new side is worse than each of the old."""
        taken: list[_Both] = []
        for _ in range(runs):
            figures = self.figures(script)
            if not figures:
                return None
            taken.append(figures)
            for one, other in product(taken, repeat=2):
                if not is_worse(self.key.detector, one.new.value, other.old.value):
                    return None
        return taken[-1]

    def shrunk(self, script: Script) -> Script:
        """Return the script without the steps that one run shows to be needless."""
        trials: list[_Both | None] = []

        def still_shows(trial: Script) -> bool:
            trials.append(self.if_worse(trial, runs=1))
            return trials[-1] is not None

        def may_go_on() -> bool:
            """Counts, unlike a clock, make a finding the same on any machine."""
            hangs = sum(trial.has_hung for trial in trials if trial)
            return len(trials) < _MOST_TRIALS and hangs < _MOST_TRIALS_THAT_HANG

        return shrunk(up_to_its_reading(script, self.key), still_shows, may_go_on)

    def figures(self, script: Script, records_callers: bool = False) -> _Both | None:
        """Run the script, and return the two sides' figures, unless either has none."""
        transcripts = self.pair.run(script, self.seconds, records_callers)
        new, old = (figures_of(script, transcript).get(self.key) for transcript in transcripts)
        has_hung = bool(transcripts.new.breakdown and transcripts.new.breakdown.is_hang)
        return _Both(new, old, has_hung) if new and old else None
