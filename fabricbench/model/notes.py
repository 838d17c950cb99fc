"""What a run has to say beside its checks. `report/notes.py` puts these into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fabricbench.model.causes import ChangedFact, SideDifferences
from fabricbench.model.history import FolderBaseline
from fabricbench.model.omissions import Reason
from fabricbench.model.reachability import Reached
from fabricbench.model.workloads import Family, Load


@dataclass(frozen=True)
class Deselected:
    """These test functions were selected, but do not apply to this run."""

    tests: tuple[str, ...]
    why: str
    """The reason as the test's marker states it, or the plugin for markers of its own."""
    follows_from_options: bool
    """The options alone explain it, so the run's last lines need not."""


@dataclass(frozen=True)
class ProjectFileRead:
    """Some options came from a `fabricbench.toml`."""

    path: str


@dataclass(frozen=True)
class CoresLeftOut:
    """The run kept to some of the cores that it was allowed."""

    used: int
    allowed: int
    some_are_isolated: bool
    some_are_slower: bool


@dataclass(frozen=True)
class UnreadLimits:
    """No test read these keys of the limits file, so they may be misspelt."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class FiguresNotJudged:
    """--metrics or a limits file names these figures, which their operations do not give."""

    metrics: tuple[str, ...]


@dataclass(frozen=True)
class TuneScriptComplained:
    """A tune script wrote a line to stderr."""

    script: str
    line: str


@dataclass(frozen=True)
class SettingsNotApplied:
    """These keys of a --sysctl file would change the whole machine, and both sides at once."""

    file: str
    keys: tuple[str, ...]


@dataclass(frozen=True)
class RootNeeded:
    """Some tests were skipped for want of root. This command would run them."""

    command: tuple[str, ...]


@dataclass(frozen=True)
class ModulesLoaded:
    """The kernel loaded these modules during the run, and they outlast it."""

    modules: tuple[str, ...]


@dataclass(frozen=True)
class PrecisionMissed:
    """Sampling ended while some intervals were wider than --precision."""

    too_wide: int
    intervals: int
    widest: float
    most_repeats: int


@dataclass(frozen=True)
class LoadNotCarried:
    """A fabric does not carry an optional load."""

    fabric: str
    load: Load
    reason: Reason
    symptom: str
    """The message of the error that showed it. It is empty if the load was never sent."""


@dataclass(frozen=True)
class NoMinimum:
    """No metric of the run has a minimum on this fabric, so its speed was not judged."""

    fabric: str


@dataclass(frozen=True)
class BaselineTcpLeftOut:
    """A baseline's single-core TCP flow wrote more at a time than those of the others."""

    path: str


@dataclass(frozen=True)
class DiffersFromBaseline:
    """A version or setting of this machine is not that of a baseline."""

    fact: ChangedFact


@dataclass(frozen=True)
class ConntrackNotHit:
    """A bridge has rules that use conntrack, and the traffic hit none of them."""

    fabric: str
    bridge: str


@dataclass(frozen=True)
class CandidateReachesOtherwise:
    """A candidate of a ranking lets other traffic through than the first one does."""

    candidate: str
    first: str
    reached: Reached


@dataclass(frozen=True)
class ReplayedPath:
    """The path through a replayed host that the traffic takes."""

    host: str
    path: str


@dataclass(frozen=True)
class NotReproduced:
    """What a host has and its twin lacks: each kind of thing, with the places that have it."""

    host: str
    places: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class InferredForTwin:
    """What a host's capture lacks and its twin had to infer, with the places concerned."""

    host: str
    places: Mapping[str, Sequence[str]]


Note = (
    Deselected
    | ProjectFileRead
    | CoresLeftOut
    | UnreadLimits
    | FiguresNotJudged
    | TuneScriptComplained
    | SettingsNotApplied
    | RootNeeded
    | ModulesLoaded
    | PrecisionMissed
    | LoadNotCarried
    | NoMinimum
    | BaselineTcpLeftOut
    | DiffersFromBaseline
    | FolderBaseline
    | SideDifferences
    | ConntrackNotHit
    | CandidateReachesOtherwise
    | ReplayedPath
    | NotReproduced
    | InferredForTwin
)


@dataclass(frozen=True)
class AllSkipped:
    """Every test was skipped."""


@dataclass(frozen=True)
class SkipsNotAllowed:
    """A strict run had skips. `strict_by` is the option or command that makes it strict."""

    strict_by: str
    count: int


@dataclass(frozen=True)
class CheckIgnored:
    """A test passed although a check of it did not, so it caught what its claim raised."""

    test: str


@dataclass(frozen=True)
class Unfinished:
    """A selected test did not run to its end."""

    test: str


@dataclass(frozen=True)
class NothingMeasured:
    """A strict run made no check. `strict_by` is the option or command that makes it strict."""

    strict_by: str


@dataclass(frozen=True)
class NothingCompared:
    """A test of a comparison passed without a check."""

    test: str


@dataclass(frozen=True)
class NeverMeasured:
    """An option names a metric or an IP version of which the run has no measurement."""

    option: Literal["--metrics", "--ip"]
    value: str | Family


@dataclass(frozen=True)
class NeverTried:
    """A name of --expect-open or --expect-closed matches nothing that was tried."""

    name: str


@dataclass(frozen=True)
class ProgramUnused:
    """The change is to a program that no selected fabric uses."""

    program: str


@dataclass(frozen=True)
class BenchmarkRegressed:
    """--benchmark-compare-fail found regressions: each test, with pytest-benchmark's account."""

    regressions: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class BenchmarkMissing:
    """--benchmark-compare-fail has no stored run of these tests, or no test gave it a figure."""

    tests: tuple[str, ...]


@dataclass(frozen=True)
class NotStored:
    """The run's files could not all be written."""

    folder: str
    error: str


Objection = (
    AllSkipped
    | SkipsNotAllowed
    | CheckIgnored
    | Unfinished
    | NothingMeasured
    | NothingCompared
    | NeverMeasured
    | NeverTried
    | ProgramUnused
    | BenchmarkRegressed
    | BenchmarkMissing
    | NotStored
)
"""What makes a run red although no test of it has failed."""
