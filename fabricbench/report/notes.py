"""The words for a run's notes and objections."""

import shlex
from collections.abc import Mapping, Sequence
from typing import assert_never

from fabricbench.formatting import some
from fabricbench.model import notes
from fabricbench.model.causes import SideDifferences
from fabricbench.model.history import FolderBaseline
from fabricbench.model.notes import Note, Objection
from fabricbench.report import causes, coverage, histories, reachability, wording

NEEDS_ROOT = "Some fabrics need root. To run them, type:"
_MOST_PLACES = 6


def is_routine(note: Note) -> bool:
    """Tell whether a summary may leave a note out."""
    if isinstance(note, notes.Deselected):
        return note.follows_from_options
    return isinstance(note, notes.ModulesLoaded)


def of_note(note: Note) -> str:
    match note:
        case notes.Deselected(tests, why):
            return f"Deselected {', '.join(tests)}: {why}."
        case notes.ProjectFileRead(path):
            return f"Defaults were read from {path}."
        case notes.CoresLeftOut():
            return _of_cores(note)
        case notes.UnreadLimits(keys):
            return f"No test of this run read the limits {', '.join(keys)}."
        case notes.FiguresNotJudged(metrics):
            why = "since no fault moves them or others have taken their place"
            return f"These figures are not judged, {why}: {', '.join(metrics)}."
        case notes.TuneScriptComplained(script, line):
            return f"{script} wrote to stderr: {line}"
        case notes.SettingsNotApplied(file, keys):
            return (
                f"These keys of {file} were not applied, since they hold for the whole machine: "
                f"{', '.join(keys)}. To judge them too, add --kernel=$(uname -r)."
            )
        case notes.RootNeeded(command):
            return f"{NEEDS_ROOT} {shlex.join(command)}"
        case notes.ModulesLoaded(modules):
            return f"Kernel modules loaded during the run: {', '.join(modules)}."
        case notes.PrecisionMissed(too_wide, intervals, widest, most_repeats):
            return (
                f"{too_wide} of {intervals} intervals are still wider than --precision, the widest "
                f"±{widest:.1%}: sampling ends with --budget, a soak or {most_repeats} repeats."
            )
        case notes.LoadNotCarried(fabric, load, reason, symptom):
            traffic = wording.of_load(load, load.workload)
            return f"{fabric} does not carry {traffic}: {symptom or coverage.REASONS[reason]}."
        case notes.NoMinimum(fabric):
            return (
                f"No metric of this run has a minimum on {fabric}. A pass there means only that "
                "the traffic got through: --baseline or --against judges its speed."
            )
        case notes.BaselineTcpLeftOut(path):
            return f"The tcp of {path} is left out: it wrote more at a time than the others."
        case notes.DiffersFromBaseline(fact):
            return f"Differs in {causes.of_reason(fact, old='baseline')}."
        case FolderBaseline():
            return histories.of_folder_baseline(note)
        case SideDifferences():
            return causes.of_side_differences(note)
        case notes.ConntrackNotHit(fabric, bridge):
            return f"On {fabric}, traffic hit no rule of {bridge} that uses conntrack."
        case notes.CandidateReachesOtherwise(candidate, first, reached):
            return f"Beside {first}, {candidate} {reachability.differences(reached)}."
        case notes.ReplayedPath(host, path):
            return f"Path through {host}: {path}."
        case notes.NotReproduced(host, places):
            return f"Not reproduced of {host}: {_with_places(places) or 'nothing'}."
        case notes.InferredForTwin(host, places):
            return f"Inferred, since {host} lacks it: {_with_places(places)}."
        case _:
            assert_never(note)


def of_objection(objection: Objection, is_comparison: bool) -> str:
    match objection:
        case notes.AllSkipped():
            return "Every test was skipped, so the run has shown nothing."
        case notes.SkipsNotAllowed(strict_by, count):
            return f"{strict_by} allows no skip, and there were {count}."
        case notes.CheckIgnored(test):
            return f"{test} passed, though a check of it did not."
        case notes.Unfinished(test):
            return f"{test} did not run to its end."
        case notes.NothingMeasured(strict_by):
            return f"{strict_by} needs a verdict, and nothing was measured."
        case notes.NothingCompared(test):
            return f"{test} compared nothing."
        case notes.NeverMeasured(option, value):
            name = f"IPv{value}" if option == "--ip" else value
            done = "compared" if is_comparison else "measured"
            return f"{option} names {name}, which was never {done}."
        case notes.NeverTried(name):
            return f"{name} is expected to be open or closed, but no selected fabric has it."
        case notes.ProgramUnused(program):
            return f"The change is to {program}, which no selected fabric uses."
        case notes.BenchmarkRegressed(regressions):
            listed = "; ".join(f"{test}: {how}" for test, how in regressions)
            return f"--benchmark-compare-fail: performance has regressed. {listed}"
        case notes.BenchmarkMissing(tests):
            listed = ", ".join(tests) or "it"
            return f"--benchmark-compare-fail has nothing to compare for {listed}."
        case notes.NotStored(folder, error):
            return f"The run could not be stored whole in {folder}: {error}."
        case _:
            assert_never(objection)


def _of_cores(note: notes.CoresLeftOut) -> str:
    reasons = []
    if note.some_are_isolated:
        reasons.append("Linux balances no tasks over isolated ones")
    if note.some_are_slower:
        reasons.append("efficiency cores are slower")
    return f"The run used {note.used} of {note.allowed} cores: {', and '.join(reasons)}."


def _with_places(places: Mapping[str, Sequence[str]]) -> str:
    """Return such as `controllers (br-int, br-ex); managers`."""
    parts = []
    for thing, where in places.items():
        parts.append(f"{thing} ({some(where, _MOST_PLACES)})" if where else thing)
    return "; ".join(parts)
