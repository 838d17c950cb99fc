"""Find out whether a figure that looked worse once is worse, and which few steps show that."""

from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from fabricbench.model.findings import Finding
from fabricbench.model.scripts import Script
from fabricbench.sampling.script_pair import ScriptPair, Transcripts
from fabricbench.walks import shell
from fabricbench.walks.detectors import Figure, Key, figures_of, may_be_a_finding, up_to_its_reading
from fabricbench.walks.shrinking import shrunk

# However noisy two equal sides are, all runs of one are worse than all of the other in at most one
# such trial of 252. A detector's allowance makes that far rarer still.
_RUNS_TO_CONFIRM = 5
_MOST_TRIALS = 80
_MOST_TRIALS_THAT_HANG = 6
# Cut down to the allowance, a difference in time is too small to be seen by hand.
_OF_TIME = ("scaling", "cpu", "tool_cpu", "waiting")
_SHARE_OF_TIME_TO_KEEP = 0.6
# A hang costs each run its whole time, so that is cut to a multiple of what the script needs.
_PATIENCE = 4
_LEAST_SHARE_OF_TIMEOUT = 0.15


class _Both(NamedTuple):
    new: Figure
    old: Figure

    @property
    def difference(self) -> float:
        return abs(self.new.value - self.old.value)


def confirmed(pair: ScriptPair, script: Script, key: Key, first: Transcripts) -> Finding | None:
    """Return the finding, with the fewest steps that still show it, if the figure is worse.

    The `first` run, in which it looked worse, does not count: among thousands of figures, some
    look worse by chance.
    """
    timeout = pair.timeout * script.slow_by
    usual_seconds = max(transcript.seconds for transcript in first if not transcript.breakdown)
    hasty = _Suspect(pair, key, _PATIENCE * usual_seconds + _LEAST_SHARE_OF_TIMEOUT * timeout)
    suspect = hasty if key.detector == "breakdown" else _Suspect(pair, key, timeout)
    figures = suspect.if_worse(script, _RUNS_TO_CONFIRM)
    if not figures:
        return None

    share_to_keep = _SHARE_OF_TIME_TO_KEEP if key.detector in _OF_TIME else 0
    small = hasty.shrunk(script, least_difference=share_to_keep * figures.difference)
    # Noise may have misled the shrinking, and then the whole script stands.
    if small != script and (of_small := suspect.if_worse(small, runs=2)):
        script, figures = small, of_small
    if key.detector == "leak":
        figures = suspect.figures(script, records_callers=True) or figures

    new, old = figures
    commands = shell.for_shell(script, key)
    return Finding(*key, new.value, old.value, commands, new.evidence, old.evidence)


@dataclass
class _Suspect:
    """One figure, which is read on both sides from runs that may each take `seconds`."""

    pair: ScriptPair
    key: Key
    seconds: float
    hangs: int = 0

    def if_worse(self, script: Script, runs: int) -> _Both | None:
        """Return the last figures, if so many runs show the new side to be worse."""
        taken: list[_Both] = []
        for _ in range(runs):
            figures = self.figures(script)
            if not figures:
                return None
            taken.append(figures)
            pairs = [(new.value, old.value) for new, old in taken]
            if not may_be_a_finding(self.key.detector, pairs, runs):
                return None
        return taken[-1]

    def shrunk(self, script: Script, least_difference: float) -> Script:
        """Return the script without the steps that one run shows to be needless.

        Counts limit the search, since a clock would give each machine another finding.
        """
        trials, most_hangs = count(), self.hangs + _MOST_TRIALS_THAT_HANG

        def still_shows(trial: Script) -> bool:
            figures = self.if_worse(trial, runs=1)
            return figures is not None and figures.difference >= least_difference

        return shrunk(
            up_to_its_reading(script, self.key),
            still_shows,
            may_go_on=lambda: next(trials) < _MOST_TRIALS and self.hangs < most_hangs,
        )

    def figures(self, script: Script, records_callers: bool = False) -> _Both | None:
        """Run the script, and return the two sides' figures, unless either has none."""
        transcripts = self.pair.run(script, self.seconds, records_callers)
        self.hangs += transcripts.has_hung
        new, old = (figures_of(script, transcript).get(self.key) for transcript in transcripts)
        return _Both(new, old) if new and old else None
