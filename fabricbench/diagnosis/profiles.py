"""Which parts of the stack, and which functions, cost more for each item than on the reference.

The sides have taken turns, so their samples met the same machine.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding
from fabricbench.diagnosis.stacks import KERNEL, Frame, Samples, Stack
from fabricbench.model.evidence import Observation
from fabricbench.model.results import Flame
from fabricbench.report import wording

Key = TypeVar("Key", bound=Hashable)

_LEAST_GAIN = 0.02  # of the two sides' mean cost
_STANDARD_ERRORS = 4  # hundreds of functions are compared
_LEAST_SPREAD = 0.12  # of one function's cost, between builds
_LEAST_SAMPLES = 50
_MOSTLY_WAITING = 0.5  # of the reference's cost
_LEAST_NAMED = 0.02  # of the slowdown
_MOST_PARTS, _MOST_FUNCTIONS = 2, 3
_NARROWEST_FLAME = 0.006
_FABRIC_THREADS = ("sender", "receiver", "ovs", "handler", "revalidator", "pmd", "vpp", "urcu")


@dataclass(frozen=True)
class Profile:
    """Of one build."""

    observation: Observation
    samples: Samples

    @property
    def cost_of_a_sample(self) -> float:
        """In nanoseconds for each item."""
        return self.observation.recording.period_nanoseconds / self.observation.items

    @cached_property
    def cost(self) -> float:
        return self.samples.stacks.total() * self.cost_of_a_sample


class ProfileDifference:
    def __init__(self, traffic: str, pairs: Sequence[tuple[Profile, Profile]]) -> None:
        """Each pair is a build of the subject, and one of the reference."""
        self._traffic = traffic
        self._pairs = [k for k in pairs if all(each.observation.items for each in k)]
        self._stacks = sum((ours.samples.stacks for ours, _ in self._pairs), Counter[Stack]())
        frames = {frame for stack in self._stacks for frame in stack.frames if frame.is_kernel}
        self._sees_kernel = any(each.name != f"[{KERNEL}]" for each in frames)

    @property
    def is_usable(self) -> bool:
        return self._stacks.total() >= _LEAST_SAMPLES and self._sees_kernel

    @property
    def missing(self) -> Iterator[str]:
        if self._stacks.total() >= _LEAST_SAMPLES and not self._sees_kernel:
            yield "There is no profile: the kernel hides its symbols. It needs root and CAP_SYSLOG"
        unnamed = [k.where for _, frames in self._blamed for k in frames if k.name.startswith("[")]
        for file in dict.fromkeys(unnamed):
            yield f"{file} has no symbols: install its debug package, or use an unstripped build"

    @property
    def functions(self) -> list[str]:
        """Those that are blamed."""
        return [each.name for _, frames in self._blamed for each in frames]

    def findings(self) -> Iterator[Finding]:
        if not self.is_usable:
            return
        ours, theirs = self._means(lambda each: each.cost)
        whole = f"while profiled, {self._traffic} takes {self._cpu(ours, theirs)}; "
        if not self._blamed:
            waits = self._slowdown > max(_MOSTLY_WAITING * theirs, 2 * (ours - theirs))
            elsewhere = ", and the time is lost outside the fabric's processes" * waits
            yield Finding(f"{whole}no function stands out from the noise{elsewhere}", 0)
        for part, frames in self._blamed:
            share = self._share(self._parts[part])
            named = ", ".join(
                f"{_words(each)} {self._share(self._functions[part, each.name]):.0%}"
                for each in frames
            )
            text = f"{whole}{share:.0%} of the slowdown is in {part}: {named}"
            is_program = part.startswith("the program ")
            yield Finding(text, 2 + 7 * share, topics.OTHER_PROGRAMS if is_program else part)
            whole = f"in {self._traffic}, "

    def folded(self) -> tuple[str, str]:
        """Each side's samples for as many items as the subject's carried, so that they compare."""
        scale = statistics.fmean(ours.cost_of_a_sample for ours, _ in self._pairs) / len(
            self._pairs
        )
        texts = [
            "".join(f"{';'.join(path)} {n}\n" for path, cost in side if (n := round(cost / scale)))
            for side in (sorted(each.items()) for each in self._costs_by_path)
        ]
        return texts[0], texts[1]

    def flames(self) -> list[Flame]:
        """A box is compared by its function, and not by its callers: if one kernel inlines a
        caller, the whole tower above would be new."""
        ours = defaultdict[tuple[str, ...], float](float)
        for path, cost in self._costs_by_path[0].items():
            for depth in range(len(path) + 1):
                ours[path[:depth]] += cost
        here, there = map(_with_callees, self._costs_by_path)
        found, whole = [], ours[()]
        next_start: dict[tuple[str, ...], float] = {(): 0}
        for path in sorted(k for k in ours if k and ours[k] >= _NARROWEST_FLAME * whole):
            start = next_start[path] = next_start[path[:-1]]
            next_start[path[:-1]] += ours[path]
            theirs = ours[path] * there[path[0], path[-1]] / here[path[0], path[-1]]
            shares = (round(each / whole, 4) for each in (start, ours[path], theirs))
            found.append(Flame(path[-1].removesuffix("_[k]"), len(path) - 1, *shares))
        return found

    @cached_property
    def _costs_by_path(self) -> list[dict[tuple[str, ...], float]]:
        sides = [defaultdict[tuple[str, ...], float](float) for _ in range(2)]
        for pair in self._pairs:
            for costs, each in zip(sides, pair, strict=True):
                for stack, count in each.samples.stacks.items():
                    costs[tuple(stack.folded)] += count * each.cost_of_a_sample / len(self._pairs)
        return [dict(each) for each in sides]

    @cached_property
    def _parts(self) -> dict[str, "_Gain"]:
        return self._gains(_part_of)

    @cached_property
    def _functions(self) -> dict[tuple[str, str], "_Gain"]:
        return self._gains(lambda stack: (_part_of(stack), stack.function.name))

    @cached_property
    def _blamed(self) -> list[tuple[str, list[Frame]]]:
        """A function counts only if its part has gained too: kernels rename and inline them."""
        if not self.is_usable or self._slowdown <= 0:
            return []
        frames = {stack.function.name: stack.function for stack in self._stacks}
        found = []
        for part, gain in self._parts.items():
            own = {name: k for (its, name), k in self._functions.items() if its == part}
            clear = [name for name, k in own.items() if k.stands_out and gain.mean > k.mean / 2]
            if clear or gain.stands_out:
                names = clear or [k for k in own if own[k].mean >= _LEAST_NAMED * self._slowdown]
                names = names or list(own)[:1]
                found.append((part, [frames[name] for name in names[:_MOST_FUNCTIONS]]))
        return found[:_MOST_PARTS]

    def _gains(self, key_of: Callable[[Stack], Key]) -> dict[Key, "_Gain"]:
        """The greatest first."""
        counted = [[_counts(each, key_of) for each in pair] for pair in self._pairs]
        gains = {
            key: _gain(self._pairs, [(ours[key], theirs[key]) for ours, theirs in counted])
            for key in {key for ours, _ in counted for key in ours}
        }
        return dict(sorted(gains.items(), key=lambda each: -each[1].mean))

    @cached_property
    def _slowdown(self) -> float:
        """In nanoseconds for each item: of waiting too, or of all cores if that is more."""
        cpu = self._means(lambda each: each.cost)
        time = self._means(lambda each: 1e9 * each.observation.seconds / each.observation.items)
        return max(cpu[0] - cpu[1], time[0] - time[1])

    def _share(self, gain: "_Gain") -> float:
        """Where other parts have become cheaper, it is of all that the blamed ones gained."""
        blamed = sum(self._parts[part].mean for part, _ in self._blamed)
        return min(1, gain.mean / max(self._slowdown, blamed))

    def _means(self, figure: Callable[[Profile], float]) -> tuple[float, float]:
        ours, theirs = (statistics.fmean(map(figure, k)) for k in zip(*self._pairs, strict=True))
        return ours, theirs

    def _cpu(self, ours: float, theirs: float) -> str:
        if not (item := self._pairs[0][0].observation.item):
            return f"{ours / max(theirs, ours / 1000):.2f} times the old side's CPU for its work"
        unit, size = next((k for k in (("ms", 1e6), ("µs", 1e3)) if ours >= k[1]), ("ns", 1))
        here, there = wording.number(ours / size), wording.number(theirs / size)
        return f"{here} {unit} of CPU for each {item}, was {there}"


@dataclass(frozen=True)
class _Gain:
    mean: float
    """In nanoseconds for each item."""
    stands_out: bool


def _gain(pairs: Sequence[tuple[Profile, Profile]], counts: Sequence[tuple[int, int]]) -> _Gain:
    gains, shares, variances = [], [], []
    for (ours, theirs), (here, there) in zip(pairs, counts, strict=True):
        a, b = ours.cost_of_a_sample, theirs.cost_of_a_sample
        # As a share of the pair's own costs, since the machine's speed differs between pairs.
        whole = (ours.cost + theirs.cost) / 2 or math.inf
        gains.append(here * a - there * b)
        shares.append(gains[-1] / whole)
        variances.append((here * a**2 + there * b**2 + (_LEAST_SPREAD * there * b) ** 2) / whole**2)
    seen = statistics.variance(shares) if shares[1:] else 0
    error = math.sqrt(max(seen, statistics.fmean(variances)) / len(pairs))
    least = max(_LEAST_GAIN, _STANDARD_ERRORS * error)
    return _Gain(statistics.fmean(gains), min(gains) > 0 and statistics.fmean(shares) > least)


def _with_callees(costs: dict[tuple[str, ...], float]) -> dict[tuple[str, str], float]:
    """By thread and function."""
    found = defaultdict[tuple[str, str], float](float)
    for path, cost in costs.items():
        for function in {*path}:
            found[path[0], function] += cost
    return found


def _counts(profile: Profile, key_of: Callable[[Stack], Key]) -> Counter[Key]:
    counts = Counter[Key]()
    for stack, count in profile.samples.stacks.items():
        counts[key_of(stack)] += count
    return counts


def _part_of(stack: Stack) -> str:
    """A helper, such as a lock or a hash, belongs to the part that called it."""
    names = [each.name for each in stack.frames]
    if parts := list(filter(None, map(topics.of_function, names))):
        is_for_ovs = parts[0] == topics.CONNTRACK and topics.OVS_CONNTRACK in parts
        return topics.OVS_CONNTRACK if is_for_ovs else parts[0]
    if stack.frames[0].is_kernel and stack.thread.startswith(_FABRIC_THREADS):
        return topics.REST_OF_KERNEL
    return topics.of_function(stack.thread) or f"the program {stack.thread}"


def _words(frame: Frame) -> str:
    return frame.name if frame.name.startswith("[") else f"{frame.name} ({frame.where})"
