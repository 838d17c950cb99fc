"""What was run, and what it was compared with."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath

from fabricbench.model.policies import POLICY_KINDS
from fabricbench.model.results import REFERENCE, SUBJECT, Results

# How each fact of an environment is named, in the order in which they are listed.
_WORDS = {
    "between": "between {}",
    "addresses": "addresses {}",
    "tune": "tune script {}",
    "sysctl": "settings {}",
    "nftables": "nftables rules {}",
    "iptables": "iptables rules {}",
    "ovs": "OVS {}",
    "ovs commit": "OVS commit {}",
    "ovn": "OVN {}",
    "ovn commit": "OVN commit {}",
    "kernel": "Linux {}",
    "kernel commit": "kernel commit {}",
    "cni": "CNI file {}",
    "docker": "Docker {}",
    "vpp": "VPP {}",
    "VMs": "{} VMs",
    "datapath": "{} datapath",
}
_COUNTS_INSTRUCTIONS = (
    "An emulated guest counts instructions (Minstr are millions) in place of time, and sees no "
    "cache misses, lock contention or real devices."
)


def names(results: Results) -> dict[str, str]:
    """Return what a reader calls each stored side. One that stands alone needs no name."""
    side_names = {site: site for site in results.environment}
    if REFERENCE in results.environment:
        side_names |= {SUBJECT: "new", REFERENCE: "old"}
    else:
        side_names[SUBJECT] = ""
    for ranking in results.rankings:
        side_names |= {standing.site: standing.candidate for standing in ranking.standings}
    return side_names


def targets(results: Results) -> dict[str, dict[str, str]]:
    """Return each side's facts by its name. In a fleet, each machine has its own sides."""
    machines = results.machines if len(results.machines) > 1 else {"": results.environment}
    side_names = names(results)
    facts_by_name = {}
    for machine, environment in machines.items():
        for site, facts in environment.items():
            name = " on ".join(part for part in (side_names.get(site), machine) if part)
            facts_by_name[name] = facts
    return facts_by_name


def in_words(facts: Mapping[str, str], keys: Iterable[str] = _WORDS) -> str:
    """List these facts of one side, such as `OVS 3.1.0, userspace datapath`."""
    stated = [key for key in keys if key in facts and (key, facts[key]) != ("tune", "none")]
    return ", ".join(_WORDS[key].format(facts[key]) for key in stated)


def compared(results: Results) -> str:
    """Say what the sides differ in and what they share. A fleet's first machine stands for all."""
    sides = [_with_short_paths(facts, results) for facts in results.environment.values()]
    differing = [key for key in _WORDS if len({facts.get(key) for facts in sides}) > 1]
    shared = in_words(sides[0], [key for key in _WORDS if key not in differing]) if sides else ""

    sentences = []
    if REFERENCE in results.environment and differing:
        has_none = "as installed"
        if "tune" in differing:
            has_none = "no tune script"
        elif set(differing).intersection(POLICY_KINDS):
            has_none = "no such file"
        new, old = (in_words(facts, differing) or has_none for facts in sides)
        sentences.append(f"New: {new}. Old: {old}.")
        heading = "Both"
    elif REFERENCE in results.environment:
        heading = "New and old report the same versions"
    elif any(check.kind == "baseline" for check in results.checks):
        sentences.append("Old: stored runs.")
        heading = "New"
    else:
        heading = "Tested on"
    if shared:
        sentences.append(f"{heading}: {shared}.")
    if len(results.machines) > 1:
        sentences.append(f"It ran on {', '.join(results.machines)}.")
    if any(facts.get("clock") == "instructions" for facts in sides):
        sentences.append(_COUNTS_INSTRUCTIONS)
    return " ".join(sentences)


def _with_short_paths(facts: Mapping[str, str], results: Results) -> dict[str, str]:
    """Shorten each path to its file's name, unless another side has a file of the same name."""
    short = dict(facts)
    for key in facts.keys() & {"tune", "cni", *POLICY_KINDS}:
        paths = {of_side[key] for of_side in targets(results).values() if key in of_side}
        if len({PurePath(path).name for path in paths}) == len(paths):
            short[key] = PurePath(facts[key]).name
    return short
