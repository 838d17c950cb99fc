"""The figures that every script gives, and when one is worse on the new side.

No detector knows what a script is about.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, get_args

from fabricbench.model.findings import Detector
from fabricbench.model.scripts import Answer, Command, Cost, Gauge, Script, Step, Transcript
from fabricbench.walks.traces import Trace


class Key(NamedTuple):
    """What a figure is of. It stays the same when other steps of the script are cut out."""

    detector: Detector
    subject: str


class Figure(NamedTuple):
    value: float
    evidence: str = ""


class Allowance(NamedTuple):
    """The new side's figure may be `factor` times the old one's, and `margin` more."""

    factor: float = 1
    margin: float = 0


Figures = Mapping[Key, Figure]
ANY_BREAKDOWN = Key("breakdown", "a program")

ALLOWANCES: dict[Detector, Allowance] = {
    # A cycle makes hundreds of changes, so this is a few bytes for each.
    "growth": Allowance(1.5, 4096),
    # A revalidator's round may come just before a packet or just after.
    "count": Allowance(1.1, 2),
    # A revalidator's round translates every cached flow, and their number depends on the machine.
    "work": Allowance(2, 50),
    # A client that reads late gets several changes in one message.
    "sent": Allowance(1.5, 50e3),
    "heap": Allowance(1.5, 2e6),
    "scaling": Allowance(1.5, 0.02),
    "cpu": Allowance(1.3, 0.02),
    # Much of a tool's time is its start, which follows the libraries that it was built with.
    "tool_cpu": Allowance(1.75, 0.05),
    "waiting": Allowance(2, 1),
}
"""A detector that is not named here is exact."""

_MORE_IS_BETTER: tuple[Detector, ...] = ("delivery", "learned")
_MOST_CALLERS = 4
_MOST_STALE_RULES = 3


def is_worse(detector: Detector, new: float, old: float) -> bool:
    factor, margin = ALLOWANCES.get(detector, Allowance())
    if detector in _MORE_IS_BETTER:
        return old > new * factor + margin
    return new > old * factor + margin


def may_be_a_finding(detector: Detector, pairs: Sequence[tuple[float, float]], runs: int) -> bool:
    """Tell whether the figures so far, new and old, leave a finding possible after so many runs.

    Each new one must be worse than each old one, and in most pairs by more than the allowance.
    To ask that of all would let one disturbed run of the old side excuse the new.
    """
    news, olds = zip(*pairs, strict=True)
    are_apart = max(news) < min(olds) if detector in _MORE_IS_BETTER else min(news) > max(olds)
    within_allowance = sum(not is_worse(detector, new, old) for new, old in pairs)
    return are_apart and within_allowance < runs / 2


def worse_keys(new: Figures, old: Figures) -> list[Key]:
    """Return the figures that both sides have and that are worse on the new, the gravest first."""
    keys = [
        key for key in new if key in old and is_worse(key.detector, new[key].value, old[key].value)
    ]
    return sorted(keys, key=lambda key: get_args(Detector).index(key.detector))


def figures_of(script: Script, transcript: Transcript) -> dict[Key, Figure]:
    """Return a transcript's figures. One that ends in a breakdown has only that."""
    if breakdown := transcript.breakdown:
        evidence = f"{breakdown.symptom}\n{breakdown.log}"
        return {ANY_BREAKDOWN: Figure(1, evidence)}
    figures = {ANY_BREAKDOWN: Figure(0)}
    first_readings: dict[Key, float] = {}
    for step, answer in zip((*script.work, *script.closing), transcript.answers, strict=True):
        if not (isinstance(step, Command) and answer.is_accepted):
            continue
        if step.gauge and step.gauge.applies_to(answer.text):
            key = Key(step.gauge.detector, step.gauge.subject)
            figure = _of_gauge(step.gauge, answer.text)
            if not step.gauge.is_a_rise:
                figures[key] = figure
            elif key in first_readings:
                figures[key] = Figure(figure.value - first_readings[key])
            else:
                first_readings[key] = figure.value
        if step.is_trace:
            figures.update(_of_trace(step.packet, Trace.read(answer.text)))
    figures.update(_of_parts(script.work, transcript.answers))
    for program, cost in transcript.costs.items():
        figures.update(_of_cost(program, cost))
    cpu_seconds = sum(cost.cpu_seconds for cost in transcript.costs.values())
    figures[Key("waiting", "the script")] = Figure(max(0, transcript.seconds - cpu_seconds))
    return figures


def up_to_its_reading(script: Script, key: Key) -> Script:
    """Cut off what follows the last step that reads a figure, unless that is read at the end."""
    for position, step in reversed(list(enumerate(script.steps))):
        if reads(step, key):
            return script.keeping(range(position + 1))
    return script


def reads(step: Step, key: Key) -> bool:
    """Tell whether that figure comes from the output of this step."""
    if key.detector in ("cpu", "scaling"):
        return key.subject.endswith(_during(step.part))
    if not isinstance(step, Command):
        return False
    if step.gauge:
        return Key(step.gauge.detector, step.gauge.subject) == key
    return step.is_trace and step.packet == key.subject


def _of_gauge(gauge: Gauge, output: str) -> Figure:
    is_worth_showing = gauge.detector == "stale"
    evidence = gauge.matches(output)[:_MOST_STALE_RULES] if is_worth_showing else []
    return Figure(gauge.read(output), "\n".join(evidence))


def _of_trace(packet: str, trace: Trace) -> Iterator[tuple[Key, Figure]]:
    yield Key("megaflow", packet), Figure(trace.bits, "; then ".join(trace.megaflows))
    yield Key("slow_path", packet), Figure(len(trace.slow_paths), " ".join(trace.slow_paths))
    yield Key("delivery", packet), Figure(trace.outputs, "; then ".join(trace.actions))


def _during(part: str) -> str:
    return f', in the part "{part}",'


def _of_parts(steps: Sequence[Step], answers: Sequence[Answer]) -> Iterator[tuple[Key, Figure]]:
    """Yield each daemon's CPU time in each part, since a whole script's hides a slow command."""
    seconds_of_steps = defaultdict(list)
    in_quarters = set()
    for step, answer in zip(steps, answers, strict=False):
        for daemon, seconds in answer.cpu_seconds.items() if step.part else ():
            seconds_of_steps[daemon + _during(step.part)].append(seconds)
            if isinstance(step, Command) and step.times_before:
                in_quarters.add(daemon + _during(step.part))
    for subject, taken in seconds_of_steps.items():
        yield Key("cpu", subject), Figure(sum(taken))
        if subject in in_quarters:
            # A difference leaves out what each command costs at any size, and a ratio would not.
            yield Key("scaling", subject), Figure(abs(taken[-1] - taken[0]))


def _of_cost(program: str, cost: Cost) -> Iterator[tuple[Key, Figure]]:
    yield Key("cpu" if cost.most_heap else "tool_cpu", program), Figure(cost.cpu_seconds)
    if not cost.most_heap:
        return
    yield Key("heap", program), Figure(cost.most_heap)
    yield Key("sent", program), Figure(cost.bytes_sent)
    places = sorted(cost.leaks, key=lambda leak: -leak.blocks)
    callers = dict.fromkeys(" < ".join(leak.callers[:_MOST_CALLERS]) for leak in places)
    yield Key("leak", program), Figure(cost.lost_blocks, "\n".join(callers))
    if len(cost.heap_after_cycles) > 1:
        yield Key("growth", program), _least_rise(cost.heap_after_cycles)
        yield Key("descriptors", program), _least_rise(cost.descriptors_after_cycles)


def _least_rise(after_cycles: Sequence[int]) -> Figure:
    """A table that is resized, or memory whose release is put off, raises only some cycles."""
    return Figure(max(0, min(later - earlier for earlier, later in pairwise(after_cycles))))
