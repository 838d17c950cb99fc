"""Turn both sides' profiles into folded stacks, and into a differential flame graph."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from fabricbench.diagnosis.profiles import Pair, Profile
from fabricbench.diagnosis.stacks import KERNEL_SUFFIX
from fabricbench.model.results import Flame

CallPath = tuple[str, ...]
"""A thread and its functions, the outermost first."""

_NARROWEST_BOX = 0.006  # as a share of the graph's width


def folded(pairs: Sequence[Pair]) -> tuple[str, str]:
    """Return the new and the old side's stacks in the format of flamegraph.pl.

    The counts of both are for as many items as the new side carried, so that they compare.
    """
    cost_of_a_count = statistics.fmean(pair.new.cost_of_a_sample for pair in pairs) / len(pairs)
    new_costs = _mean_costs([pair.new for pair in pairs])
    old_costs = _mean_costs([pair.old for pair in pairs])
    return _folded_text(new_costs, cost_of_a_count), _folded_text(old_costs, cost_of_a_count)


def boxes(pairs: Sequence[Pair]) -> list[Flame]:
    """Return the boxes of the new side's flame graph, each with its cost on the old side.

    A box is compared by its thread and function, and not by its callers. Otherwise the whole tower
    above a caller that one kernel inlines would look new.
    """
    new_costs = _mean_costs([pair.new for pair in pairs])
    new_by_function = _with_callees(new_costs)
    old_by_function = _with_callees(_mean_costs([pair.old for pair in pairs]))
    widths = defaultdict[CallPath, float](float)
    for path, cost in new_costs.items():
        for depth in range(1, len(path) + 1):
            widths[path[:depth]] += cost
    whole = sum(new_costs.values())

    flames = []
    next_callee_start: dict[CallPath, float] = {(): 0}
    for path, width in sorted(widths.items()):
        if width < _NARROWEST_BOX * whole:
            continue
        caller = path[:-1]
        start = next_callee_start[caller]
        next_callee_start[caller] += width
        next_callee_start[path] = start
        function = (path[0], path[-1])
        old_width = width * old_by_function[function] / new_by_function[function]
        flames.append(
            Flame(
                name=path[-1].removesuffix(KERNEL_SUFFIX),
                depth=len(caller),
                start=round(start / whole, 4),
                cost=round(width / whole, 4),
                reference_cost=round(old_width / whole, 4),
            )
        )
    return flames


def _mean_costs(repeats: Sequence[Profile]) -> dict[CallPath, float]:
    """Return each path's nanoseconds of CPU for each item, as a mean over one side's repeats."""
    costs = defaultdict[CallPath, float](float)
    for profile in repeats:
        for stack, samples in profile.samples.stacks.items():
            costs[stack.folded] += samples * profile.cost_of_a_sample / len(repeats)
    return costs


def _folded_text(costs: Mapping[CallPath, float], cost_of_a_count: float) -> str:
    lines = []
    for path, cost in sorted(costs.items()):
        count = round(cost / cost_of_a_count)
        if count:
            lines.append(f"{';'.join(path)} {count}\n")
    return "".join(lines)


def _with_callees(costs: Mapping[CallPath, float]) -> defaultdict[tuple[str, str], float]:
    """Return the cost of each function with all that it calls, by thread and function."""
    totals = defaultdict[tuple[str, str], float](float)
    for path, cost in costs.items():
        thread = path[0]
        for function in set(path):
            totals[thread, function] += cost
    return totals
