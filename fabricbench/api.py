"""All that a suite imports, beside `fabricbench.topology`. docs/api.md describes it."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.probes.base import Probe, Turn
from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.change import is_no_slower
from fabricbench.claims.figures import Figure, Ratio, keeps, measure, throughput
from fabricbench.claims.offered import delivers, sweep
from fabricbench.claims.replaying import twin_of_host
from fabricbench.claims.surveying import carries_its_workloads
from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host.programs import require
from fabricbench.host.qemu import kvm_available
from fabricbench.model.limits import Limits
from fabricbench.model.operation_figures import Count
from fabricbench.model.plan import Plan
from fabricbench.model.recipe import Preparer
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.workloads import Length, Metric, Reading, Workload
from fabricbench.plugin.axes import axis_text, parameters, selected, selected_cases
from fabricbench.plugin.option_values import (
    bad_input_is_usage,
    read_choice,
    read_counts,
    read_delays,
    read_rates,
)
from fabricbench.plugin.options import plan_of
from fabricbench.registry.catalog import OPERATIONS
from fabricbench.registry.registry import Registry
from fabricbench.target.abilities import has_cni_plugins, has_link_kind, has_ovn, has_ovs
from fabricbench.target.capacity import Demand, require_room
from fabricbench.walks.catalog import WALKS

__all__ = [
    "OPERATIONS",
    "WALKS",
    "BadInput",
    "Bench",
    "Count",
    "Demand",
    "Driver",
    "Fabric",
    "FabricError",
    "Figure",
    "Length",
    "Limits",
    "Metric",
    "MissingPrerequisite",
    "Operation",
    "Plan",
    "Preparer",
    "Probe",
    "Ratio",
    "Reading",
    "Registry",
    "Results",
    "Turn",
    "Workload",
    "axis_text",
    "bad_input_is_usage",
    "carries_its_workloads",
    "delivers",
    "has_cni_plugins",
    "has_link_kind",
    "has_ovn",
    "has_ovs",
    "is_no_slower",
    "keeps",
    "kvm_available",
    "load_results",
    "measure",
    "parameters",
    "plan_of",
    "read_choice",
    "read_counts",
    "read_delays",
    "read_rates",
    "require",
    "require_room",
    "selected",
    "selected_cases",
    "sweep",
    "throughput",
    "twin_of_host",
]
