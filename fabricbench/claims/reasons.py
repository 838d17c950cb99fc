"""Find what differs between two sides in what every run records: its environment and counts."""

from collections.abc import Iterator, Mapping

from fabricbench.model.causes import (
    ChangedCount,
    ChangedCpuCost,
    ChangedFact,
    CountReason,
    GrownProgram,
)
from fabricbench.model.workloads import CPU_CALIBRATION, MEGABYTES_OF

Counts = Mapping[str, float]

# These counts are named only if they differ by more than both their threshold and the share below.
_THRESHOLDS = {
    "loss": 0.02,
    "slow_connections": 0.2,
    "failed_connections": 0.2,
    "retransmits": 20,
    "interface_drops": 20,
    "socket_drops": 20,
    "upcalls": 50,
    "lost_upcalls": 5,
}
_NOTABLE_SHARE = 0.1
_NOTABLE_SHARE_WITHOUT_THRESHOLD = 0.05
_NOTABLE_MEGABYTES = 2

# The counts that say how many cores each role kept busy.
_CORES_OF_ROLE = {"sender": "cpu_sender", "receiver": "cpu_receiver", "switch": "cpu_switch"}
_CPU_COST = "cpu_ns_per_"  # the name of an item follows


def changed_facts(new: Mapping[str, str], old: Mapping[str, str]) -> list[ChangedFact]:
    """Return the facts that both environments state, and in which they differ."""
    return [
        ChangedFact(key, new[key], old[key]) for key in new if key in old and new[key] != old[key]
    ]


def changed_counts(new: Counts, old: Counts) -> list[CountReason]:
    """Return the counts that both sides have, and in which they differ notably."""
    reasons: list[CountReason] = [*grown_programs(new, old)]
    for name in sorted(new.keys() & old.keys()):
        if name.startswith(_CPU_COST):
            reasons += _changed_cpu_costs(name, new, old)
        elif _is_compared_as_it_is(name) and _differ(new[name], old[name], _THRESHOLDS.get(name)):
            reasons.append(ChangedCount(name, new[name], old[name]))
    return reasons


def grown_programs(new: Counts, old: Counts) -> list[GrownProgram]:
    """Return the programs of both sides that hold notably more memory, the largest growth first."""
    grown = []
    for name in sorted(new.keys() & old.keys()):
        if not name.startswith(MEGABYTES_OF):
            continue
        if new[name] - old[name] > max(_NOTABLE_MEGABYTES, _NOTABLE_SHARE * new[name]):
            grown.append(GrownProgram(name.removeprefix(MEGABYTES_OF), new[name], old[name]))
    return sorted(grown, key=lambda program: program.old_megabytes - program.new_megabytes)


def _is_compared_as_it_is(name: str) -> bool:
    """Tell whether a count means something by itself.

    The cores that a role keeps busy do not: a process that waits for a slower one uses fewer,
    which would point the wrong way.
    """
    return name != CPU_CALIBRATION and not name.startswith((MEGABYTES_OF, *_CORES_OF_ROLE.values()))


def _changed_cpu_costs(name: str, new: Counts, old: Counts) -> Iterator[ChangedCpuCost]:
    """Yield where the CPU time for each item differs: in all, and for each role."""
    new_costs, old_costs = _cost_by_role(new[name], new), _cost_by_role(old[name], old)
    for role, new_cost in new_costs.items():
        if role in old_costs and _differ(new_cost, old_costs[role], threshold=None):
            yield ChangedCpuCost(name.removeprefix(_CPU_COST), role, new_cost, old_costs[role])


def _cost_by_role(whole_cost: float, counts: Counts) -> dict[str, float]:
    """Divide a CPU cost among the roles by their busy cores. The empty role has the whole."""
    cores = {role: counts[name] for role, name in _CORES_OF_ROLE.items() if counts.get(name)}
    costs = {"": whole_cost}
    for role, busy_cores in cores.items():
        costs[role] = whole_cost * busy_cores / sum(cores.values())
    return costs


def _differ(new: float, old: float, threshold: float | None) -> bool:
    """Tell whether two values of a count are far enough apart to be named."""
    if threshold is None:
        return abs(new - old) > max(0, _NOTABLE_SHARE_WITHOUT_THRESHOLD * max(new, old))
    return abs(new - old) > max(threshold, _NOTABLE_SHARE * max(new, old))
