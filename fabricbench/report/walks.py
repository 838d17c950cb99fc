"""What a walk found, in words."""

from collections.abc import Iterator
from typing import NamedTuple

from fabricbench.formatting import counted, number, some
from fabricbench.model.findings import Finding, LeftOut, Walked
from fabricbench.model.results import FINDINGS_FOLDER, Results

_MOST_NAMED = 5
_WHY_LEFT_OUT = {
    "only_new": "only the new side takes it",
    "only_old": "only the old side takes it",
    "breaks_old": "it breaks the old side",
    "by_chance": "this happened on the new side, but not every time",
    "unknown": "fabricbench has no value for that field",
}


class Shown(NamedTuple):
    """A finding, with the walk that made it and the file that holds its commands."""

    walk: str
    finding: Finding
    file: str

    @property
    def script(self) -> str:
        """The text of that file."""
        said = [f"On the new side, {sentence(self.finding)}.", *evidence(self.finding)]
        comments = [f"# {line}" for text in said for line in text.splitlines()]
        return "\n".join([*comments, *self.finding.commands, ""])


def findings_of(results: Results) -> list[Shown]:
    """Return all findings of a run, in the order of its checks."""
    found = [
        (check.metric, finding)
        for check in results.checks
        if check.walked
        for finding in check.walked.findings
    ]
    return [
        Shown(walk, finding, f"{FINDINGS_FOLDER}/{position}-{finding.detector}.sh")
        for position, (walk, finding) in enumerate(found, 1)
    ]


def sentence(finding: Finding) -> str:
    """Say what is worse, without a capital or a full stop."""
    subject, new, old = finding.subject, finding.new, finding.old
    match finding.detector:
        case "breakdown":
            return finding.new_evidence.partition("\n")[0]
        case "leak":
            return f"{subject} leaks {counted(round(new), 'block')}, where it leaked {old:,.0f}"
        case "growth":
            return f"{subject} grows by {new:,.0f} bytes a cycle, where it grew by {old:,.0f}"
        case "descriptors":
            left_open = counted(round(new), "descriptor")
            return f"{subject} leaves {left_open} open in each cycle, where it left {old:.0f}"
        case "megaflow":
            return "a packet's megaflow matches more bits"
        case "slow_path":
            return "a packet takes a new slow path"
        case "delivery" if finding.old_evidence:
            return f"a packet goes to {counted(round(new), 'port')}, where it went to {old:.0f}"
        case "delivery" | "stale" | "learned" | "recompute" | "flows" | "count" | "work":
            return f"there are {new:,.0f} {subject}, where there were {old:,.0f}"
        case "sent":
            return f"{subject} sends {new:,.0f} bytes, where it sent {old:,.0f}"
        case "heap":
            return f"{subject} needs {number(new / 1e6)} MB, where it needed {number(old / 1e6)}"
        case "scaling":
            return (
                f"{subject} takes {number(new)} s more CPU time beside many entries than beside "
                f"few, where it took {number(old)} s more"
            )
        case "cpu" | "tool_cpu":
            return f"{subject} takes {number(new)} s of CPU time, where it took {number(old)}"
        case "waiting":
            return f"the commands wait for {number(new)} s, where they waited for {number(old)}"


def evidence(finding: Finding) -> list[str]:
    """Return what supports a finding, the most telling first."""
    new, old = finding.new_evidence, finding.old_evidence
    if finding.detector == "breakdown":
        return [line.strip() for line in new.splitlines()[1:]]
    if finding.detector == "stale":
        return [f"such as: {rule.strip()}" for rule in new.splitlines()]
    if finding.detector == "leak":
        known = old.splitlines()
        places = sorted(new.splitlines(), key=lambda place: place in known)
        return [f"allocated in {place}" for place in places]
    if new or old:
        return [f"new: {new or 'none'}", f"old: {old or 'none'}", f"the packet: {finding.subject}"]
    return []


def value(walked: Walked) -> str:
    return counted(len(walked.findings), "finding") if walked.findings else "no worse"


def statements(walk: str, walked: Walked) -> Iterator[str]:
    """Say what a walk covered, what differs without being worse, and what it left out."""
    amount = f"{counted(walked.commands, 'command')} in {counted(walked.scripts, 'script')}"
    yield f"Walked {walk}, from seed {walked.seed}: {amount}."
    if walked.differences:
        packets = counted(walked.packets_that_differ, "packet")
        yield f"In {walk}, the new side handles {packets} differently, though no worse."
    for difference in walked.differences:
        yield f"For {difference.packet}, new has {difference.new}, and old has {difference.old}."
    for reason, why in _WHY_LEFT_OUT.items():
        names = [left.what for left in walked.left_out if left.reason == reason]
        if names:
            yield f"Not judged in {walk}, since {why}: {'; '.join(names)}."


def untested(results: Results) -> str:
    """Say in one sentence that some of the walks' work was left out, if any was."""
    left_out: dict[LeftOut, str] = {
        left: check.metric
        for check in results.checks
        if check.walked
        for left in check.walked.left_out
    }
    if not left_out:
        return ""
    walks = some(list(dict.fromkeys(left_out.values())), _MOST_NAMED)
    return (
        f"Of {walks}, {counted(len(left_out), 'item')} could not be compared. "
        "The report lists them."
    )
