"""Say what differs between the two sides of a comparison."""

from collections import defaultdict

from fabricbench.model.workloads import CPU_CALIBRATION
from fabricbench.report.wording import number

_MOST_SETTINGS, _MOST_TUNE_ERRORS = 12, 5
# A count is named if it differs by more than this share and by more than its own threshold.
_NOTABLE_SHARE = 0.1
_COUNTS = {
    "cpu_sender": ("sender CPU, cores", 0.05),
    "cpu_receiver": ("receiver CPU, cores", 0.05),
    "cpu_switch": ("switch CPU, cores", 0.05),
    "loss": ("share of packets lost", 0.02),
    "slow_connections": ("connections that took over 0.2 s", 0.2),
    "failed_connections": ("connections that failed", 0.2),
    "retransmits": ("retransmits", 20),
    "interface_drops": ("drops at interfaces", 20),
    "socket_drops": ("drops at sockets", 20),
    "upcalls": ("OVS upcalls", 50),
    "lost_upcalls": ("lost OVS upcalls", 5),
}


def differing_settings(subject: dict[str, str], reference: dict[str, str]) -> list[str]:
    """Keys are `place what`. One difference in several places makes one line."""
    places = defaultdict(list)
    for key in sorted(subject.keys() & reference.keys()):
        if subject[key] != reference[key]:
            place, what = key.split(" ", 1)
            places[f"{what}: {subject[key]}, reference {reference[key]}"].append(place)
    lines = [f"{difference} (in {', '.join(where)})" for difference, where in places.items()]
    if len(lines) > _MOST_SETTINGS:
        lines[_MOST_SETTINGS:] = [f"and {len(lines) - _MOST_SETTINGS} more settings"]
    return lines


def tune_errors(target: str, by_namespace: dict[str, str]) -> list[str]:
    """A script that goes on after an error may have changed nothing."""
    texts = ("".join(c if c.isprintable() else " " for c in each) for each in by_namespace.values())
    distinct = list(dict.fromkeys(" ".join(each.split()) for each in texts))
    return [
        f"The {target}'s tune script wrote to stderr: {k}" for k in distinct[:_MOST_TUNE_ERRORS]
    ]


def differing_counts(
    subject: dict[str, float], reference: dict[str, float], other: str = "reference"
) -> list[str]:
    lines = []
    for name in (subject.keys() & reference.keys()) - {CPU_CALIBRATION}:
        ours, theirs = subject[name], reference[name]
        label, threshold = _COUNTS.get(name, (name.replace("cpu_ns_per_", "CPU ns per "), 0))
        share = _NOTABLE_SHARE if threshold else _NOTABLE_SHARE / 2
        if abs(ours - theirs) > max(threshold, share * max(ours, theirs)):
            lines.append(f"{label}: {number(ours)}, {other} {number(theirs)}")
    return sorted(lines)


def differing_environments(
    subject: dict[str, str], reference: dict[str, str], other: str = "reference"
) -> list[str]:
    return [
        f"{key}: {subject[key]}, {other} {reference[key]}"
        for key in subject
        if key in reference and subject[key] != reference[key]
    ]
