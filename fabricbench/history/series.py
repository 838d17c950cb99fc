"""Collect the figures of many runs into series, corrected for the speed of the machine's core."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fabricbench.environments import environment_of_stored
from fabricbench.model.history import Figure, Series, StoredRun, Traffic
from fabricbench.model.limits import Limits
from fabricbench.model.results import REFERENCE, Measurement, Results
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, WRITES
from fabricbench.registry.stored_figures import figures_of
from fabricbench.stats.steps import Values, deviation_between_runs

_LEAST_DRIFT = 1e-4
_LEAST_RUNS_FOR_ROUGHNESS = 6
_TIMES_STEADIER = 3  # a series that is so much steadier without the correction goes without


class _Calibration(NamedTuple):
    """How fast the core itself was while a figure was measured."""

    method: str = ""
    cpu_policy: str = ""
    speed: float = math.nan
    """A logarithm, and NaN if it is not known."""


class _Point(NamedTuple):
    """One run's value of one figure."""

    run: StoredRun
    value: float
    speed: float
    """The value's logarithm, with the sign that makes higher better."""
    calibration: _Calibration


class SeriesCollector:
    """Keeps of each run only the points of its series, so that thousands of runs fit in memory."""

    def __init__(self) -> None:
        self.unknown_metrics: list[str] = []
        """The metrics that were left out, since a run does not say which way they are better."""
        self._points = defaultdict[Figure, list[_Point]](list)
        self._tests: dict[Figure, str] = {}

    def add(self, run: StoredRun, results: Results) -> None:
        """Add a point for each figure that the run measured on new fabrics."""
        machines = {machine.host: machine for machine in run.machines}
        # An operation's figures have no calibration, and mean something only beside an old side.
        figures = [
            (measurement, metric)
            for measurement, metric in figures_of(results)
            if measurement.machine in machines and measurement.form != "operation"
        ]
        calibrated = [measurement for measurement, _ in figures if _is_calibrated(measurement)]
        for measurement, metric in figures:
            if not metric:
                if measurement.metric not in self.unknown_metrics:
                    self.unknown_metrics.append(measurement.metric)
                continue
            if measurement.stage != "fresh" or not measurement.value + metric.base > 0:
                continue
            figure = Figure(
                machine=machines[measurement.machine],
                traffic=Traffic.of(measurement),
                topology=measurement.topology,
                unit=measurement.unit,
                higher_is_better=metric.higher_is_better,
                is_paired=REFERENCE in results.environment,
                writes=measurement.settings.get(WRITES, ""),
            )
            logarithm = math.log(measurement.value + metric.base)
            speed = logarithm if metric.higher_is_better else -logarithm
            calibration = _calibration_of(measurement, calibrated)
            self._points[figure].append(_Point(run, measurement.value, speed, calibration))
            self._tests.setdefault(figure, measurement.test)

    def series(self, limits: Limits) -> list[Series]:
        """Return every series, in the order of their machines and then of their traffic."""
        all_series = []
        for figure in sorted(self._points, key=_place_in_a_report):
            points = sorted(self._points[figure], key=lambda point: point.run.seconds)
            speeds, drift = _speeds_and_drift(figure, points, limits)
            series = Series(
                figure,
                test=self._tests[figure],
                drift=max(drift, _LEAST_DRIFT),
                runs=[point.run for point in points],
                speeds=speeds.tolist(),
                latest_value=points[-1].value,
            )
            all_series.append(series)
        return all_series


def _place_in_a_report(figure: Figure) -> tuple[object, ...]:
    """Return a key to sort by. Fabrics stay in the order in which they were measured."""
    traffic = figure.traffic
    return figure.machine, traffic.metric, traffic.ip, traffic.direction, traffic.form


def _is_calibrated(measurement: Measurement) -> bool:
    return measurement.counts.get(CPU_CALIBRATION, 0) > 0


def _calibration_of(measurement: Measurement, calibrated: Sequence[Measurement]) -> _Calibration:
    """Return a measurement's own calibration, or else another one of the same fabric.

    A flow at full speed has none, but a single-core flow was measured in the same rounds.
    """
    for other in (measurement, *calibrated):
        is_beside = other.machine == measurement.machine and other.topology == measurement.topology
        if is_beside and _is_calibrated(other):
            return _Calibration(
                method=other.settings.get(CPU_CALIBRATION, ""),
                cpu_policy=other.settings.get(CPU_POLICY, ""),
                speed=-math.log(other.counts[CPU_CALIBRATION]),
            )
    return _Calibration()


def _speeds_and_drift(
    figure: Figure, points: Sequence[_Point], limits: Limits
) -> tuple[Values, float]:
    """Return a series' speeds, corrected for the core's where that helps, and its drift."""
    drifts = limits.section("history")
    environment = environment_of_stored(points[-1].run.environments[figure.machine.host])
    speeds = np.array([point.speed for point in points])
    if environment.key_of_fixed_drift:
        return speeds, drifts[environment.key_of_fixed_drift]
    corrected = speeds - _relative_core_speeds([point.calibration for point in points])
    if np.isnan(corrected).any():
        return speeds, drifts.drift_uncorrected
    drift = drifts.drift if figure.traffic.form == "quiet" else drifts.drift_on_all_cores
    # A rate that a shaper or a timer sets does not follow the core.
    if _roughness(speeds) < _roughness(corrected) / _TIMES_STEADIER:
        return speeds, drift
    return corrected, drift


def _relative_core_speeds(calibrations: Sequence[_Calibration]) -> list[float]:
    """Return each core speed less the usual one among those with its method and CPU policy.

    Another Python does other work in its calibration. What another governor costs is a finding,
    and must not be divided out. Runs that recorded no policy are taken to have had the first one.
    """
    policies = [calibration.cpu_policy for calibration in calibrations if calibration.cpu_policy]
    first_policy = policies[0] if policies else ""

    def kind_of(calibration: _Calibration) -> tuple[str, str]:
        return calibration.method, calibration.cpu_policy or first_policy

    speeds_by_kind = defaultdict(list)
    for calibration in calibrations:
        speeds_by_kind[kind_of(calibration)].append(calibration.speed)
    usual = {kind: statistics.median(speeds) for kind, speeds in speeds_by_kind.items()}
    return [calibration.speed - usual[kind_of(calibration)] for calibration in calibrations]


def _roughness(speeds: Values) -> float:
    """Return how much a series varies from run to run, or infinity if it is too short to tell."""
    if len(speeds) < _LEAST_RUNS_FOR_ROUGHNESS:
        return math.inf
    return deviation_between_runs(speeds)
