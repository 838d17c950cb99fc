"""A script is a list of plain commands for new daemons, and a transcript is what came of it.

Both sides run the same script. Since it is data, it can be cut down, and printed for a shell.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from fabricbench.model.findings import Detector

SWITCH = "ovs-vswitchd"
NUMBER = "$n"
"""A command can be run several times. This text in it then becomes 1, 2, 3 and so on."""
OVN_SCHEMAS = "$OVN_SCHEMAS"
"""This text in a command becomes the folder that has the schemas of the side's OVN."""


@dataclass(frozen=True)
class Gauge:
    """A gauge reads one figure from the output of a command."""

    detector: Detector
    subject: str
    """What is counted, in the plural: "learned MACs"."""
    pattern: str
    """The numbers in its group are added up. If it has no group, its matches are counted."""
    unless: str = ""
    """An output that matches this expression gives no figure."""
    is_a_rise: bool = False
    """A script reads it twice, and the figure is what the second reading has more."""

    def applies_to(self, output: str) -> bool:
        return not (self.unless and re.search(self.unless, output, re.MULTILINE))

    def matches(self, output: str) -> list[str]:
        return re.findall(self.pattern, output, re.MULTILINE)

    def read(self, output: str) -> int:
        found = self.matches(output)
        return sum(map(int, found)) if re.compile(self.pattern).groups else len(found)


@dataclass(frozen=True)
class Command:
    """A program that is run to its end."""

    argv: tuple[str, ...]
    times: int = 1
    until: str = ""
    """The command is run again and again, until its output matches this expression."""
    gauge: Gauge | None = None
    input: str = ""
    """What `nc` sends to a server. No other command has any."""
    output_file: str = ""
    """The standard output goes to this file, as by `>`."""
    part: str = ""
    """The steps of one part belong together. Their CPU time is a figure, and they are the first
    to be cut out together."""
    times_before: int = 0
    """Earlier steps have run this command so many times, and its numbers go on from theirs."""

    @property
    def is_trace(self) -> bool:
        return self.argv[1:2] in (("ofproto/trace",), ("ofproto/trace-packet-out",))

    @property
    def packet(self) -> str:
        """The packet of a trace, with its bridge and its options."""
        return " ".join(self.argv[2:])

    @property
    def numbers(self) -> range:
        return range(self.times_before + 1, self.times_before + self.times + 1)

    def expanded(self) -> Iterator[tuple[str, ...]]:
        """Yield the arguments of each of the times that it is run."""
        for number in map(str, self.numbers):
            yield tuple(word.replace(NUMBER, number) for word in self.argv)


@dataclass(frozen=True)
class Start:
    """A daemon is started under the detectors. `ovs-appctl -t` finds it by this name."""

    name: str
    argv: tuple[str, ...]
    part: str = ""

    @property
    def whole_argv(self) -> tuple[str, ...]:
        """The arguments, with those that give the daemon its name."""
        if self.name == self.argv[0]:
            return *self.argv, "--pidfile"
        return *self.argv, f"--pidfile={self.name}.pid", f"--unixctl={self.name}.ctl"


@dataclass(frozen=True)
class Signal:
    """A daemon, or a tool that has detached, is frozen, thawed or killed."""

    name: str
    signal: Literal["STOP", "CONT", "KILL"]
    part: str = ""


Step = Command | Start | Signal


@dataclass(frozen=True)
class Script:
    """A script runs in an empty folder and a new network namespace."""

    name: str
    opening: tuple[Step, ...]
    """These steps start the daemons, and are never cut out."""
    steps: tuple[Step, ...] = ()
    cycle: tuple[Step, ...] = ()
    """These come last, and leave the daemons in the state in which they found them."""
    cycles: int = 0
    closing: tuple[Step, ...] = ()
    """These steps read figures at the end, and are never cut out."""
    slow_by: float = 1
    """It may take this many times the usual timeout, which each of its steps may take."""
    is_paced: bool = False
    """Each command waits until the work of the one before it is done. Otherwise a daemon that has
    answered may still be busy, and would merge the work of both."""

    @property
    def work(self) -> tuple[Step, ...]:
        """The steps that may be cut out."""
        return *self.steps, *self.cycle

    def keeping(self, positions: Iterable[int]) -> "Script":
        """Return the script with only those positions of its `work`."""
        kept, work, first_of_cycle = sorted(positions), self.work, len(self.steps)
        return replace(
            self,
            steps=tuple(work[position] for position in kept if position < first_of_cycle),
            cycle=tuple(work[position] for position in kept if position >= first_of_cycle),
        )


@dataclass(frozen=True)
class Answer:
    """What one step gave. A step that ran several times gives its first refusal, or its last."""

    is_accepted: bool
    text: str = ""
    cpu_seconds: Mapping[str, float] = field(default_factory=dict, compare=False)
    """What each daemon took meanwhile. Of steps that one tool does at once, the first has it."""


@dataclass(frozen=True)
class Leak:
    """The blocks from one place in a program to which nothing pointed at its exit."""

    blocks: int
    callers: tuple[str, ...]
    """The function that asked for the memory comes first."""
    sizes: frozenset[int]


@dataclass
class Cost:
    """What one daemon, or all runs of one tool, took. Of a tool, only the CPU time is known."""

    cpu_seconds: float = 0
    most_heap: int = 0
    bytes_sent: int = 0
    heap_after_cycles: list[int] = field(default_factory=list)
    descriptors_after_cycles: list[int] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)

    @property
    def lost_blocks(self) -> int:
        return sum(leak.blocks for leak in self.leaks)

    @property
    def lost_sizes(self) -> set[int]:
        return {size for leak in self.leaks for size in leak.sizes}


@dataclass(frozen=True)
class Breakdown:
    """A program has died, spins or does not answer. That ends its script."""

    symptom: str
    log: str
    is_hang: bool


@dataclass
class Transcript:
    """What one side made of a script."""

    answers: list[Answer] = field(default_factory=list)
    """There is one answer for each step of the script's `work` and `closing` that was reached.
    A step of the cycle runs many times, and only its last answer is kept."""
    costs: dict[str, Cost] = field(default_factory=dict)
    seconds: float = 0
    breakdown: Breakdown | None = None
    broken_at: int | None = None
    """The position in `work` of the step that met the breakdown, if it was one of those."""


def can_be_joined(step: Step, other: Step) -> bool:
    """Tell whether one run of a tool can do two steps: changes of settings, or of rules."""
    if not (isinstance(step, Command) and isinstance(other, Command)):
        return False
    if other.times_before:  # its CPU time is compared with that of the step before
        return False
    if is_configuration(step) and is_configuration(other):
        return True
    return is_flow_mod(step) and is_flow_mod(other) and step.argv[:-1] == other.argv[:-1]


def is_configuration(command: Command) -> bool:
    """Tell whether this is one or more commands of ovs-vsctl, each after its own `--`."""
    return command.argv[:2] == ("ovs-vsctl", "--")


def is_flow_mod(command: Command) -> bool:
    """Tell whether this is a flow_mod, which `ovs-ofctl add-flows` can take from a file."""
    return command.argv[0] == "ovs-ofctl" and command.argv[-3:-2] == ("add-flow",)


def in_batches(steps: Iterable[Step]) -> list[list[Step]]:
    """Group the neighbouring steps that one run of a tool can do."""
    batches: list[list[Step]] = []
    for step in steps:
        if batches and can_be_joined(batches[-1][-1], step):
            batches[-1].append(step)
        else:
            batches.append([step])
    return batches
