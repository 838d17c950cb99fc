"""What differs between two sides, from what every run records of them."""

from fabricbench.diagnosis.finding import one_line
from fabricbench.model.workloads import CPU_CALIBRATION, MEGABYTES_OF
from fabricbench.report.wording import number

_MOST_TUNE_ERRORS = 5
# A count is named if it differs by more than this share and by more than its own threshold.
_NOTABLE_SHARE = 0.1
_NOTABLE_MEGABYTES = 2
_ROLES = ("cpu_sender", "cpu_receiver", "cpu_switch")
_COST = "cpu_ns_per_"
_COUNTS = {
    "loss": ("share of packets lost", 0.02),
    "slow_connections": ("connections that took over 0.2 s", 0.2),
    "failed_connections": ("connections that failed", 0.2),
    "retransmits": ("retransmits", 20),
    "interface_drops": ("drops at interfaces", 20),
    "socket_drops": ("drops at sockets", 20),
    "upcalls": ("OVS upcalls", 50),
    "lost_upcalls": ("lost OVS upcalls", 5),
}


def tune_errors(script: str, by_namespace: dict[str, str]) -> list[str]:
    distinct = list(dict.fromkeys(map(one_line, by_namespace.values())))
    return [f"{script} wrote to stderr: {k}" for k in distinct[:_MOST_TUNE_ERRORS]]


def differing_counts(
    subject: dict[str, float], reference: dict[str, float], other: str = "was"
) -> list[str]:
    lines = list(grown_programs(subject, reference, other).values())
    subject, reference = _for_each_item(subject), _for_each_item(reference)
    for name in (subject.keys() & reference.keys()) - {CPU_CALIBRATION}:
        ours, theirs = subject[name], reference[name]
        label, threshold = _COUNTS.get(name, (name.replace(_COST, "CPU ns per "), 0))
        share = _NOTABLE_SHARE if threshold else _NOTABLE_SHARE / 2
        if abs(ours - theirs) > max(threshold, share * max(ours, theirs)):
            lines.append(f"{label}: {number(ours)}, {other} {number(theirs)}")
    return sorted(lines)


def grown_programs(
    subject: dict[str, float], reference: dict[str, float], other: str = "was"
) -> dict[str, str]:
    """A line for each program of both sides that holds more memory, the largest growth first."""
    growth = {
        key: subject[key] - reference[key]
        for key in subject.keys() & reference.keys()
        if key.startswith(MEGABYTES_OF)
    }
    lines = {}
    for key in sorted(growth, key=growth.__getitem__, reverse=True):
        if growth[key] > max(_NOTABLE_MEGABYTES, _NOTABLE_SHARE * subject[key]):
            name = one_line(key.removeprefix(MEGABYTES_OF))
            lines[name] = (
                f"{name} holds {number(subject[key])} MB, {other} {number(reference[key])}"
            )
    return lines


def _for_each_item(counts: dict[str, float]) -> dict[str, float]:
    """A process that waits for a slower one uses fewer cores, which would point the wrong way."""
    found = {k: count for k, count in counts.items() if not k.startswith((*_ROLES, MEGABYTES_OF))}
    cores = {role: counts[role] for role in _ROLES if counts.get(role)}
    for name in (each for each in counts if each.startswith(_COST)):
        for role, own in cores.items():
            found[f"{role.removeprefix('cpu_')} {name}"] = counts[name] * own / sum(cores.values())
    return found


def differing_environments(
    subject: dict[str, str], reference: dict[str, str], other: str = "was"
) -> list[str]:
    return [
        f"{key}: {subject[key]}, {other} {reference[key]}"
        for key in subject
        if key in reference and subject[key] != reference[key]
    ]
