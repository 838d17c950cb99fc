"""What a walk through the daemons' features found, as results store it."""

from dataclasses import dataclass
from typing import Literal

Detector = Literal[
    "breakdown",  # a program dies, spins or stops answering
    "leak",  # blocks of memory to which nothing points
    "growth",  # bytes of heap that each cycle leaves behind
    "descriptors",  # files and sockets that each cycle leaves open
    "delivery",  # packets that come out, or the ports to which a trace sends one
    "stale",  # rules that OVN has left wrong, until a full recompute
    "megaflow",  # bits that a packet's cached flows match
    "slow_path",  # reasons for which a packet is never cached
    "learned",  # entries that stay in a table
    "recompute",  # parts of OVN that compute all their flows anew after a change
    "flows",  # logical flows and OpenFlow rules that one more row adds
    "count",  # upcalls, flows and revalidations
    "work",  # translations and allocations
    "sent",  # bytes of OpenFlow and OVSDB
    "heap",  # the most bytes of heap
    "scaling",  # seconds of CPU time by which a command's cost follows the size of a table
    "cpu",  # seconds of a daemon
    "tool_cpu",  # seconds of a tool
    "waiting",  # seconds in which no program ran
]
"""What a figure shows. The gravest come first."""

WhyLeftOut = Literal[
    "only_new",  # the old side refuses it
    "only_old",
    "breaks_old",
    "by_chance",  # the new side broke down, and did not when the script was run again
    "unknown",  # we have no rule for a field that the switch declares
]
"""Why work was not compared."""


@dataclass(frozen=True)
class Finding:
    """One figure that is worse on the new side, and the few commands that show it."""

    detector: Detector
    subject: str
    """The program, the packet, or what is counted."""
    new: float
    old: float
    commands: tuple[str, ...]
    """The lines of a shell script."""
    new_evidence: str = ""
    """A megaflow, a leak's callers, or the end of a log."""
    old_evidence: str = ""


@dataclass(frozen=True)
class LeftOut:
    """Work that could not be compared."""

    what: str
    """A command, or the name of a field, a command or a column."""
    reason: WhyLeftOut


@dataclass(frozen=True)
class Difference:
    """A packet that the two sides handle differently, though the new one does no worse."""

    packet: str
    new: str
    old: str


@dataclass(frozen=True)
class Walked:
    """What one walk did on the two sides."""

    seed: int
    scripts: int
    commands: int
    findings: tuple[Finding, ...] = ()
    differences: tuple[Difference, ...] = ()
    """The first few of the packets that differ."""
    packets_that_differ: int = 0
    left_out: tuple[LeftOut, ...] = ()
