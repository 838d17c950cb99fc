"""`figures_of`, for callers that have yet to import it from registry/stored_figures.py."""

from collections.abc import Callable, Iterator
from importlib import import_module

from fabricbench.model.results import Measurement, Results
from fabricbench.model.workloads import Metric

figures_of: Callable[[Results], Iterator[tuple[Measurement, Metric | None]]] = import_module(
    "fabricbench.registry.stored_figures"
).figures_of
