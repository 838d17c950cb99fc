"""What a suite of your own imports, beside the parts in `fabricbench.topology`."""

from fabricbench.bench import Bench, Fabric
from fabricbench.change import is_no_slower
from fabricbench.claims import keeps, measure, throughput
from fabricbench.results_reader import load_results
from fabricbench.sweep import delivers, sweep

__all__ = [
    "Bench",
    "Fabric",
    "delivers",
    "is_no_slower",
    "keeps",
    "load_results",
    "measure",
    "sweep",
    "throughput",
]
