"""Find a leak that the new side has gained, where one that it has mended makes up for the count.

The size of a block tells leaks apart even in a program without symbols. It proves nothing, since
a structure may have grown. So it only guides the search for steps after which the count is worse.
"""

from itertools import count

from fabricbench.claims.suspects import confirmed
from fabricbench.model.findings import Finding
from fabricbench.model.scripts import Cost, Script, Transcript
from fabricbench.sampling.script_pair import ScriptPair, Transcripts
from fabricbench.walks.detectors import Key
from fabricbench.walks.shrinking import shrunk

_MOST_TRIALS = 30


def hidden_leak(pair: ScriptPair, script: Script, transcripts: Transcripts) -> Finding | None:
    for daemon in transcripts.new.costs:
        sizes = _sizes_only_new_loses(transcripts, daemon)
        if sizes:  # A leak in a race comes on either side by chance, and is not worth a search.
            sizes &= _sizes_only_new_loses(pair.run(script), daemon)
        if sizes:
            small = _still_losing(pair, script, daemon, sizes)
            if finding := confirmed(pair, small, Key("leak", daemon), transcripts):
                return finding
    return None


def _sizes_only_new_loses(transcripts: Transcripts, daemon: str) -> set[int]:
    new, old = (_cost(each, daemon) for each in transcripts)
    return new.lost_sizes - old.lost_sizes


def _still_losing(pair: ScriptPair, script: Script, daemon: str, sizes: set[int]) -> Script:
    """Return few steps, after which the new side's daemon still loses a block of such a size."""
    trials = count()
    return shrunk(
        script,
        still_shows=lambda trial: bool(sizes & _cost(pair.run(trial).new, daemon).lost_sizes),
        may_go_on=lambda: next(trials) < _MOST_TRIALS,
    )


def _cost(transcript: Transcript, daemon: str) -> Cost:
    return transcript.costs.get(daemon, Cost())
