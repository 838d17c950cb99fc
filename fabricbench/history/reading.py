"""Find the stored runs below some folders, and read them one at a time into a history."""

import os
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.history.series import SeriesCollector
from fabricbench.model.history import History, Machine, StoredRun, UnknownMetric
from fabricbench.model.limits import Limits
from fabricbench.model.results import SUBJECT, Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.run_verdict import run_verdict
from fabricbench.model.text import read_text

MOST_RUNS = 10_000
# Runs that differ in one of these facts of the environment are never compared.
_FACTS_OF_A_MACHINE = ("cores", "datapath", "clock", "VMs", "between", "addresses", "max rate")


def files_below(folders: Iterable[Path]) -> list[Path]:
    """Return the file of every run below the folders, each once.

    A run is known by its folder's name, so it is given by the path with the fewest links.
    """
    waiting = deque(folders)
    for folder in waiting:
        if not folder.exists():
            raise BadInput(f"there is no folder {folder}")
    files = []
    seen = set()
    while waiting:
        path = waiting.popleft()
        real_path = os.path.realpath(path)
        if real_path in seen:
            continue
        seen.add(real_path)
        if not path.is_dir():
            files.append(path)
            if len(files) > MOST_RUNS:
                raise BadInput(
                    f"there are over {MOST_RUNS:,} runs, which is the most: name fewer folders"
                )
            continue
        for entry in _entries_with_runs(path):
            if entry.is_symlink():
                waiting.append(entry)  # it is followed last, in case a plainer path leads there
            else:
                waiting.appendleft(entry)
    return sorted(files)


def _entries_with_runs(folder: Path) -> list[Path]:
    """Return a folder's entries that are runs or may hold some. A broken link is a damaged run."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}") from None
    results_file = folder / "results.json"
    if results_file in entries:
        subfolders = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
        return [results_file, *subfolders]
    return [entry for entry in entries if not entry.is_file() or _is_link_to_json(entry)]


def _is_link_to_json(file: Path) -> bool:
    return file.is_symlink() and file.resolve().suffix == ".json"


def read_history(
    files: Sequence[Path], limits: Limits, refusal: Callable[[Results], str] = lambda _: ""
) -> History:
    """Read the files into runs and series, and leave out those that are unfit or are copies.

    `refusal` may return a further reason to leave a run out, as words that follow its path.
    """
    collector = SeriesCollector()
    runs: dict[object, StoredRun] = {}
    unfit, left_out = [], []
    for path in files:
        try:
            results = load_results(path)
        except BadInput as error:
            left_out.append(str(error))
            unfit.append(_unreadable_run(path, damage=str(error)))
            continue
        flaw = why_unfit(results)
        if flaw:
            left_out.append(f"{path} {flaw}")
            damage = "" if _needs_no_figures(results) else f"{path} {flaw}"
            unfit.append(_with_outcomes(_unreadable_run(path, damage), results))
            continue
        objection = refusal(results)
        identity = (results.started, *results.measurements[0].samples)
        if objection:
            left_out.append(f"{path} {objection}")
        elif identity in runs:
            left_out.append(f"{path} is the same run as {runs[identity].path}")
        else:
            runs[identity] = _run_with_figures(path, results)
            collector.add(runs[identity], results)
    return History(
        runs=sorted(runs.values(), key=lambda run: run.seconds),
        series=collector.series(limits),
        left_out=left_out,
        unfit=unfit,
        notes=[UnknownMetric(name) for name in collector.unknown_metrics],
    )


def start_of(results: Results) -> float:
    """Return a run's start in seconds since the epoch, or 0 if it was killed before it began."""
    try:
        return datetime.fromisoformat(results.started).timestamp()
    except (ValueError, OverflowError):
        return 0


def why_unfit(results: Results) -> str:
    """Return why a run has no figures to use, as words that follow its path in an error.

    The text is empty for a run that is fit.
    """
    if results.exit_status not in (0, 1) or not start_of(results):
        return "is of a run that did not finish"
    if results.rankings:
        return "is a ranking of several candidates"
    if not results.measurements:
        return "holds no measurement"
    return ""


def _needs_no_figures(results: Results) -> bool:
    """Tell whether a run is a ranking or a green smoke test, which are not damaged without any."""
    return bool(results.rankings) or (results.profile == "smoke" and results.exit_status == 0)


def _unreadable_run(path: Path, damage: str) -> StoredRun:
    """Date a run without loading it: by the start that its text states, or else by its file.

    A file that is cut short, or of a newer format, may still say when the run began.
    """
    with suppress(BadInput, ValueError, OverflowError):
        stated = re.search(r'"started":\s*"([^"]+)"', read_text(path, most_mib=512))
        if stated:
            started = stated[1]
            return StoredRun(path, started, datetime.fromisoformat(started).timestamp(), damage)
    written = datetime.fromtimestamp(path.lstat().st_mtime).astimezone()
    return StoredRun(path, f"{written:%FT%T%z}", written.timestamp(), damage)


def _run_with_figures(path: Path, results: Results) -> StoredRun:
    """Return what a history keeps of a run that is fit."""
    targets_by_host = results.machines or {"": results.environment}
    environments = {host: targets.get(SUBJECT, {}) for host, targets in targets_by_host.items()}
    run = StoredRun(
        path,
        results.started,
        start_of(results),
        verdict=run_verdict(results),
        outcomes=Counter(ending.outcome for ending in results.tests),
        labels=results.labels,
        environments=environments,
        machines=tuple(_machine(host, facts, results) for host, facts in environments.items()),
        rerun=tuple(results.rerun),
    )
    return _with_outcomes(run, results)


def _with_outcomes(run: StoredRun, results: Results) -> StoredRun:
    """Return the run with where it ran, and with how its tests ended."""
    facts = results.environment.get(SUBJECT, {})
    endings = results.tests
    return replace(
        run,
        is_red=results.exit_status != 0,
        ran_on=(results.labels.get("machine", ""), facts.get("cpu", ""), facts.get("datapath", "")),
        # Thousands of runs have the same tests, so they share the strings.
        tests=tuple(dict.fromkeys(sys.intern(ending.test) for ending in endings)),
        failed_tests=tuple(
            ending.test for ending in endings if ending.outcome in ("failed", "error")
        ),
        unused_options={
            ending.test: ending.unused_options for ending in endings if ending.unused_options
        },
    )


def _machine(host: str, environment: dict[str, str], results: Results) -> Machine:
    facts = [(key, environment[key]) for key in _FACTS_OF_A_MACHINE if key in environment]
    facts.append(("traffic", environment.get("traffic", "tools")))  # early releases had only those
    label = results.labels.get("machine", "")
    return Machine(label, host, environment.get("cpu", ""), tuple(facts), results.profile)
