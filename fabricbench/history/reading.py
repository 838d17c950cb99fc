"""Read stored runs one at a time, and keep only what their series need."""

import math
import os
import re
import statistics
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fabricbench.errors import BadInput
from fabricbench.model.figures import figures_of
from fabricbench.model.history import Figure, History, Series, StoredRun
from fabricbench.model.limits import Limits
from fabricbench.model.results import REFERENCE, SUBJECT, Measurement, Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.text import read_text
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, WRITES
from fabricbench.report import content, wording
from fabricbench.stats.steps import Values, deviation_between_runs

MOST_RUNS = 10_000
_KEEP_APART = ("cores", "datapath", "clock", "VMs", "between", "addresses", "max rate")


def files_below(folders: Iterable[Path]) -> list[Path]:
    """Each once, by the path with the fewest links: a run is known by its folder's name."""
    waiting, files, seen = deque(folders), list[Path](), set()
    for folder in (each for each in waiting if not each.exists()):
        raise BadInput(f"there is no folder {folder}")
    while waiting:
        if (real := os.path.realpath(path := waiting.popleft())) in seen:
            continue
        seen.add(real)
        if not path.is_dir():
            files.append(path)
        elif len(files) <= MOST_RUNS:
            for each in _entries(path):
                (waiting.append if each.is_symlink() else waiting.appendleft)(each)
    if len(files) > MOST_RUNS:
        raise BadInput(f"there are over {MOST_RUNS:,} runs, which is the most: name fewer folders")
    return sorted(files)


def _entries(folder: Path) -> list[Path]:
    """Those that are runs or may hold some. A link whose end is gone is a damaged run."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}") from None
    if (own := folder / "results.json") in entries:
        return [own, *(each for each in entries if each.is_dir() and not each.is_symlink())]
    return [
        k for k in entries if not k.is_file() or (k.is_symlink() and k.resolve().suffix == ".json")
    ]


def read_history(
    files: Sequence[Path], limits: Limits, refusal: Callable[[Results], str] = lambda _: ""
) -> History:
    """A run is also left out for any `refusal` of it."""
    reader, left_out, unfit = _Reader(), [], []
    for path in files:
        try:
            results = load_results(path)
        except BadInput as error:
            left_out.append(str(error))
            unfit.append(_unfit_run(path, str(error)))
            continue
        if cause := why_unfit(results):
            is_meant = results.rankings or (results.exit_status, results.profile) == (0, "smoke")
            damage = "" if is_meant else f"{path} {cause}"
            unfit.append(_with_outcomes(_unfit_run(path, damage), results))
        if cause := cause or refusal(results) or reader.add(path, results):
            left_out.append(f"{path} {cause}")
    series = [each.series(figure, limits) for figure, each in reader.points.items()]
    series.sort(key=lambda each: (each.figure.machine, each.figure.traffic, each.figure.form))
    runs = sorted(reader.runs.values(), key=lambda each: each.seconds)
    notes = [
        f"No run says which way {name} is better, so it is left out." for name in reader.unknown
    ]
    return History(runs, series, left_out, unfit, notes=notes)


def _unfit_run(path: Path, damage: str) -> StoredRun:
    """A file that is cut short, or of a newer format, may still say when it began."""
    with suppress(BadInput, ValueError, OverflowError):
        for started in re.findall(r'"started":\s*"([^"]+)"', read_text(path, most_mib=512))[:1]:
            seconds = datetime.fromisoformat(started).timestamp()
            return StoredRun(path, started, seconds, damage=damage)
    written = datetime.fromtimestamp(path.lstat().st_mtime).astimezone()
    return StoredRun(path, f"{written:%FT%T%z}", written.timestamp(), damage=damage)


def _with_outcomes(run: StoredRun, results: Results) -> StoredRun:
    facts = results.environment.get(SUBJECT, {})
    return replace(
        run,
        is_red=results.exit_status != 0,
        host=(results.labels.get("machine", ""), facts.get("cpu", ""), facts.get("datapath", "")),
        tests=tuple(dict.fromkeys(sys.intern(each.test) for each in results.tests)),
        failed=tuple(each.test for each in results.tests if each.outcome in ("failed", "error")),
        unused_options={
            each.test: each.unused_options for each in results.tests if each.unused_options
        },
    )


def start_of(results: Results) -> float:
    """0 for a run that was killed before its first test."""
    try:
        return datetime.fromisoformat(results.started).timestamp()
    except (ValueError, OverflowError):
        return 0


def why_unfit(results: Results) -> str:
    if results.exit_status not in (0, 1) or not start_of(results):
        return "is of a run that did not finish"
    if results.rankings:
        return "is a ranking of several candidates"
    return "" if results.measurements else "holds no measurement"


class _Point(NamedTuple):
    run: StoredRun
    value: float
    speed: float
    calibration: str
    policy: str
    core_speed: float
    """A logarithm, as `speed` is. NaN if it is not known."""


@dataclass
class _Points:
    test: str
    points: list[_Point] = field(default_factory=list)

    def series(self, figure: Figure, limits: Limits) -> Series:
        points = sorted(self.points, key=lambda each: each.run.seconds)
        speeds, facts = (
            np.array([k.speed for k in points]),
            points[-1].run.environments[figure.host],
        )
        drifts = limits.section("history")
        corrected = speeds - _core_speeds(points)
        if facts.get("clock") == "instructions":
            drift = drifts.drift_of_instructions
        elif "between" in facts:
            drift = drifts.drift_if_existing
        elif np.isnan(corrected).any():
            drift = drifts.drift_uncorrected
        else:
            # A rate that a shaper or a timer sets does not follow the core.
            is_steadier = _roughness(speeds) < _roughness(corrected) / 3
            speeds = speeds if is_steadier else corrected
            drift = drifts.drift if figure.form == "quiet" else drifts.drift_on_all_cores
        runs = [each.run for each in points]
        return Series(figure, self.test, max(drift, 1e-4), runs, speeds.tolist(), points[-1].value)


def _core_speeds(points: Sequence[_Point]) -> list[float]:
    """Against the usual one. Another Python does other work in its calibration, and what another
    governor costs is a finding."""
    first = next((each.policy for each in points if each.policy), "")
    kinds, known = [(k.calibration, k.policy or first) for k in points], defaultdict(list)
    for kind, each in zip(kinds, points, strict=True):
        known[kind].append(each.core_speed)
    usual = {name: statistics.median(speeds) for name, speeds in known.items()}
    return [each.core_speed - usual[kind] for kind, each in zip(kinds, points, strict=True)]


def _roughness(speeds: Values) -> float:
    return deviation_between_runs(speeds) if len(speeds) > 5 else math.inf


class _Reader:
    def __init__(self) -> None:
        self.runs: dict[object, StoredRun] = {}
        self.points: dict[Figure, _Points] = {}
        self.unknown: dict[str, None] = {}

    def add(self, path: Path, results: Results) -> str:
        """Returns why not."""
        identity = results.started, *results.measurements[0].samples
        if twin := self.runs.get(identity):
            return f"is the same run as {twin.path}"
        machines = results.machines or {"": results.environment}
        environments = {host: each.get(SUBJECT, {}) for host, each in machines.items()}
        names = {host: _machine(host, facts, results) for host, facts in environments.items()}
        run = StoredRun(
            path,
            results.started,
            start_of(results),
            content.headline(results),
            results.labels,
            environments,
            tuple(results.rerun),
            tuple(names.values()),
        )
        self.runs[identity] = run = _with_outcomes(run, results)
        # An operation's figures have no calibration, and mean something only beside a reference.
        figures = [
            k for k in figures_of(results) if k[0].machine in names and k[0].form != "operation"
        ]
        calibrated = [own for own, _ in figures if own.counts.get(CPU_CALIBRATION, 0) > 0]
        for own, metric in figures:
            if not metric:
                self.unknown[own.metric] = None
            elif own.value + metric.base > 0 and own.stage == "fresh":
                figure = Figure(
                    names[own.machine],
                    own.machine,
                    wording.of_fabric(own),
                    own.topology,
                    own.metric,
                    wording.of_measurement(own),
                    own.form,
                    own.unit,
                    metric.higher_is_better,
                    REFERENCE in results.environment,
                    own.settings.get(WRITES, ""),
                )
                speed = math.log(own.value + metric.base) * (1 if metric.higher_is_better else -1)
                point = _Point(run, own.value, speed, *_calibration(own, calibrated))
                self.points.setdefault(figure, _Points(own.test)).points.append(point)
        return ""


def _calibration(own: Measurement, calibrated: Sequence[Measurement]) -> tuple[str, str, float]:
    """A peak has none, but a quiet flow of the same fabric was taken in the same rounds."""
    beside = (k for k in calibrated if (k.machine, k.topology) == (own.machine, own.topology))
    source = own if own.counts.get(CPU_CALIBRATION, 0) > 0 else next(beside, None)
    if not source:
        return "", "", math.nan
    name, policy = (source.settings.get(each, "") for each in (CPU_CALIBRATION, CPU_POLICY))
    return name, policy, -math.log(source.counts[CPU_CALIBRATION])


def _machine(host: str, facts: dict[str, str], results: Results) -> str:
    parts = [results.labels.get("machine", ""), host, facts.get("cpu", "")]
    parts += [f"{key} {facts[key]}" for key in _KEEP_APART if key in facts]
    parts += [f"traffic {facts.get('traffic', 'tools')}"]
    parts += [f"profile {results.profile}"] * (results.profile != "quick")
    return ", ".join(filter(None, parts))
