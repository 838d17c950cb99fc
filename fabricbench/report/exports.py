"""One run's figures, in the formats that other tools read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.openmetrics.exposition import generate_latest

from fabricbench.formatting import number
from fabricbench.model.results import SUBJECT, Measurement, Results
from fabricbench.registry.stored_figures import figures_of
from fabricbench.report import content, sides, wording

# The fields of a measurement that become labels in OpenMetrics.
_LABELS = (
    "fabric",
    "metric",
    "form",
    "direction",
    "streams",
    "ip",
    "stage",
    "offered",
    "machine",
    "unit",
)
# Bencher's own measures are operations a second, and nanoseconds.
_PER_SECOND = {"Gbit/s": 1e9, "kpps": 1e3, "kconn/s": 1e3}
_NANOSECONDS = {"µs": 1e3, "ms": 1e6}


@dataclass(frozen=True)
class _Figure:
    """One figure of the new side, of which it is known which way is better."""

    measurement: Measurement
    higher_is_better: bool
    shares_its_name: bool
    """An earlier topology has the same name, so this one's digest must tell them apart."""

    @property
    def name(self) -> str:
        measurement = self.measurement
        parts = (
            measurement.machine,
            wording.of_fabric(measurement),
            measurement.topology if self.shares_its_name else "",
            wording.of_measurement(measurement),
            measurement.form,
        )
        return ", ".join(part for part in parts if part)


def openmetrics(results: Results) -> str:
    """Return a run as gauges without timestamps, which is all that the textfile collector takes."""
    registry = CollectorRegistry()

    def gauge(name: str, about: str, labels: list[str]) -> Gauge:
        return Gauge(f"fabricbench_{name}", about, labels, registry=registry)

    measured = gauge("measurement", "A fabric's figure.", [*_LABELS, "topology", "better"])
    for figure in _figures(results):
        measurement = figure.measurement
        labels = [getattr(measurement, field) or "" for field in _LABELS]
        better = "higher" if figure.higher_is_better else "lower"
        measured.labels(*labels, measurement.topology, better).set(measurement.value)

    facts = {_label_name(key): text for key, text in results.environment[SUBJECT].items()}
    facts |= {_label_name(f"label_{key}"): text for key, text in results.labels.items()}
    gauge("run_info", "Its environment and labels.", list(facts)).labels(*facts.values()).set(1)
    gauge("exit_status", "0 if the run was green.", []).set(results.exit_status or 0)
    started = datetime.fromisoformat(results.started).timestamp()
    gauge("start_time_seconds", "When the run began.", []).set(started)
    return bytes(generate_latest(registry)).decode()  # type: ignore[no-untyped-call]


def github_action(results: Results, bigger_is_better: bool) -> str:
    """Return a file for github-action-benchmark, in which all figures are better the same way."""
    extra = "\n".join([sides.compared(results), *content.label_lines(results.labels)])
    entries = []
    for figure in _figures(results):
        if figure.higher_is_better == bigger_is_better:
            samples = figure.measurement.samples
            entry = {
                "name": figure.name,
                "unit": figure.measurement.unit,
                "value": figure.measurement.value,
                "range": f"{number(min(samples))} to {number(max(samples))}",
                "extra": extra,
            }
            entries.append(entry)
    return json.dumps(entries, indent=1) + "\n"


def bencher(results: Results, version: int) -> str:
    """Return a file in Bencher's metric format, of version 0 or 1.

    Its thresholds belong to measures, so all figures of one measure are better the same way.
    """
    benchmarks: dict[str, object] = {}
    for figure in _figures(results):
        measurement = figure.measurement
        if figure.higher_is_better:
            measure = "throughput"
            scale = _PER_SECOND.get(measurement.unit)
        else:
            scale = _NANOSECONDS.get(measurement.unit)
            measure = "latency" if scale else "cost"
        values = {
            "value": measurement.value,
            "lower_value": min(measurement.samples),
            "upper_value": max(measurement.samples),
        }
        name = figure.name if scale else f"{figure.name}, in {measurement.unit}"
        measures = {measure: {key: value * (scale or 1) for key, value in values.items()}}
        benchmarks[name] = [{"measures": measures}] if version else measures
    return json.dumps(benchmarks, indent=1) + "\n"


def _label_name(key: str) -> str:
    """Turn a key into a label's name: word characters only, and no digit at the start."""
    return re.sub(r"\W|^(?=[\d_])", "_", key, flags=re.ASCII)


def _figures(results: Results) -> Iterator[_Figure]:
    first_digests: dict[str, str] = {}
    for measurement, metric in figures_of(results):
        first_digest = first_digests.setdefault(measurement.fabric, measurement.topology)
        if metric:
            shares_its_name = measurement.topology != first_digest
            yield _Figure(measurement, metric.higher_is_better, shares_its_name)
