"""What was run, and what it was compared with."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath

from fabricbench.model.results import REFERENCE, SUBJECT, Results

_WORDS = {
    "between": "between {}",
    "addresses": "addresses {}",
    "tune": "tune script {}",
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
_COUNTED = (
    "An emulated guest counts instructions (Minstr are millions) in place of time, and sees no "
    "cache misses, lock contention or real devices."
)


def names(results: Results) -> dict[str, str]:
    """What a reader calls each target. One that has no other beside it needs no name."""
    usual = (
        {SUBJECT: "new", REFERENCE: "old"} if REFERENCE in results.environment else {SUBJECT: ""}
    )
    candidates = {k.site: k.candidate for each in results.rankings for k in each.standings}
    return {site: site for site in results.environment} | usual | candidates


def targets(results: Results) -> dict[str, dict[str, str]]:
    """Every target's facts; in a fleet, those of every machine."""
    machines = results.machines if len(results.machines) > 1 else {"": results.environment}
    return {
        " on ".join(filter(None, (names(results).get(site), machine))): facts
        for machine, environment in machines.items()
        for site, facts in environment.items()
    }


def in_words(facts: Mapping[str, str], keys: Iterable[str] = _WORDS) -> str:
    named = (key for key in keys if key in facts and (key, facts[key]) != ("tune", "none"))
    return ", ".join(_WORDS[key].format(facts[key]) for key in named)


def compared(results: Results) -> str:
    """A fleet's machines are in the report; the first stands for them."""
    sides = [_with_short_paths(each, results) for each in results.environment.values()]
    differing = [key for key in _WORDS if len({each.get(key) for each in sides}) > 1]
    shared = in_words(sides[0], (k for k in _WORDS if k not in differing)) if sides else ""
    parts, head = [], "Tested on"
    if REFERENCE in results.environment and differing:
        neither = "no tune script" if "tune" in differing else "as installed"
        new, old = (in_words(each, differing) or neither for each in sides)
        parts, head = [f"New: {new}. Old: {old}."], "Both"
    elif REFERENCE in results.environment:
        head = "New and old report the same versions"
    elif any(each.kind == "baseline" for each in results.checks):
        parts, head = ["Old: stored runs."], "New"
    parts += [f"{head}: {shared}."] * bool(shared)
    parts += [f"It ran on {', '.join(results.machines)}."] * (len(results.machines) > 1)
    parts += [_COUNTED] * any(each.get("clock") == "instructions" for each in sides)
    return " ".join(parts)


def _with_short_paths(facts: Mapping[str, str], results: Results) -> dict[str, str]:
    """A file's name, unless another side has a file of the same name."""
    short = dict(facts)
    for key in facts.keys() & {"tune", "cni"}:
        paths = {each[key] for each in targets(results).values() if key in each}
        if len({PurePath(each).name for each in paths}) == len(paths):
            short[key] = PurePath(facts[key]).name
    return short
