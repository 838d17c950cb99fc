"""What the options of a comparison leave out of the whole gate."""

from collections.abc import Iterator, Sequence

from fabricbench.environments import environment_of
from fabricbench.model.omissions import Omission, Reason
from fabricbench.model.plan import Plan
from fabricbench.model.workloads import DIRECTIONS, FAMILIES, Workload
from fabricbench.registry.registry import Registry


def left_out_by_options(
    plan: Plan, registry: Registry, chosen: Sequence[Workload]
) -> Iterator[Omission]:
    """Yield what a test that measures the `chosen` workloads lacks, each with its reason."""
    is_remote = not environment_of(plan.target).builds_fabrics
    chosen_names = {workload.name for workload in chosen}
    for name, workload in registry.declared.items():
        if workload.in_gate and not workload.is_special and name not in chosen_names:
            yield Omission(_why_not_chosen(plan, is_remote, name in registry.workloads), name)
    for workload in chosen:
        if is_remote and workload.needs_cold_path:
            yield Omission("not_flushed", workload.name)
    if not plan.reference:
        yield Omission("not_measured_by_baseline", ip=6)
        return

    if plan.traffic == "tools":
        yield Omission("needs_generator", ip=6)
    for family in FAMILIES:
        if family not in plan.families:
            yield Omission("not_in_ip", ip=family)
    if 4 not in plan.families:
        for workload in chosen:
            if not workload.traffic and workload.manner == "in_turns":
                yield Omission("has_no_ipv6", workload.name)
    for direction in DIRECTIONS:
        if direction not in plan.directions:
            yield Omission("not_in_directions", direction=direction)


def _why_not_chosen(plan: Plan, is_remote: bool, can_be_sent: bool) -> Reason:
    if is_remote and not can_be_sent:
        return "needs_tools"
    if not plan.reference:
        return "not_measured_by_baseline"
    return "not_in_metrics" if can_be_sent else "needs_generator"
