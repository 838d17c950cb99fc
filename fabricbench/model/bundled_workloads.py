"""The bundled workloads, for callers that have yet to import them from registry/catalog.py."""

from importlib import import_module

from fabricbench.model.workloads import Metric, Workload

_CATALOG = import_module("fabricbench.registry.catalog")
WORKLOADS: dict[str, Workload] = _CATALOG.WORKLOADS
METRICS: dict[str, Metric] = _CATALOG.METRICS
KNOWN_METRICS: dict[str, Metric] = _CATALOG.KNOWN_METRICS
METRIC_CHOICES: tuple[str, ...] = _CATALOG.METRIC_CHOICES
GATE_WORKLOADS: tuple[str, ...] = _CATALOG.GATE_WORKLOADS
SOAK_WORKLOADS: tuple[str, ...] = _CATALOG.SOAK_WORKLOADS
DAEMON_MEMORY: Metric = _CATALOG.DAEMON_MEMORY
