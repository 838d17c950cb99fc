"""One run's figures, in the formats that other tools read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.openmetrics.exposition import generate_latest

from fabricbench.model.figures import figures_of
from fabricbench.model.results import SUBJECT, Measurement, Results
from fabricbench.report import content, sides, wording

_FIELDS = (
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
class _Exported:
    own: Measurement
    higher_is_better: bool
    twin: str
    """The digest of its topology, if another has the same name."""

    @property
    def name(self) -> str:
        own = self.own
        parts = (
            own.machine,
            wording.of_fabric(own),
            self.twin,
            wording.of_measurement(own),
            own.form,
        )
        return ", ".join(filter(None, parts))


def openmetrics(results: Results) -> str:
    """Only gauges, with no timestamps: the textfile collector takes no more."""
    registry = CollectorRegistry()

    def gauge(name: str, about: str, labels: list[str]) -> Gauge:
        return Gauge(f"fabricbench_{name}", about, labels, registry=registry)

    figures = gauge("measurement", "A fabric's figure.", [*_FIELDS, "topology", "better"])
    for each in _exported(results):
        labels = [getattr(each.own, field) or "" for field in _FIELDS]
        better = "higher" if each.higher_is_better else "lower"
        figures.labels(*labels, each.own.topology, better).set(each.own.value)
    facts = results.environment[SUBJECT] | {f"label_{k}": v for k, v in results.labels.items()}
    facts = {
        re.sub(r"\W|^(?=[\d_])", "_", key, flags=re.ASCII): text for key, text in facts.items()
    }
    gauge("run_info", "Its environment and labels.", list(facts)).labels(*facts.values()).set(1)
    gauge("exit_status", "0 if the run was green.", []).set(results.exit_status or 0)
    started = datetime.fromisoformat(results.started).timestamp()
    gauge("start_time_seconds", "When the run began.", []).set(started)
    return bytes(generate_latest(registry)).decode()  # type: ignore[no-untyped-call]


def github_action(results: Results, bigger_is_better: bool) -> str:
    """One of its files has one direction."""
    extra = "\n".join([sides.compared(results), *content.label_lines(results.labels)])
    entries = [
        {
            "name": each.name,
            "unit": each.own.unit,
            "value": each.own.value,
            "range": " to ".join(wording.number(end(each.own.samples)) for end in (min, max)),
            "extra": extra,
        }
        for each in _exported(results)
        if each.higher_is_better == bigger_is_better
    ]
    return json.dumps(entries, indent=1) + "\n"


def bencher(results: Results, version: int) -> str:
    """A threshold belongs to a measure, so each measure has one direction."""
    found: dict[str, object] = {}
    for each in _exported(results):
        own = each.own
        scale = (_PER_SECOND if each.higher_is_better else _NANOSECONDS).get(own.unit)
        measure = "throughput" if each.higher_is_better else "latency" if scale else "cost"
        values = {
            "value": own.value,
            "lower_value": min(own.samples),
            "upper_value": max(own.samples),
        }
        name = each.name if scale else f"{each.name}, in {own.unit}"
        measures = {measure: {key: value * (scale or 1) for key, value in values.items()}}
        found[name] = [{"measures": measures}] if version else measures
    return json.dumps(found, indent=1) + "\n"


def _exported(results: Results) -> Iterator[_Exported]:
    figures = list(figures_of(results))
    first = {own.fabric: own.topology for own, _ in reversed(figures)}
    for own, metric in figures:
        if metric:
            twin = own.topology * (first[own.fabric] != own.topology)
            yield _Exported(own, metric.higher_is_better, twin)
