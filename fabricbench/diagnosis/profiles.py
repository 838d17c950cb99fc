"""Find the parts of the stack, and the functions, that cost more for each item on the new side.

The sides took turns while they were profiled, so their samples met the same machine. All costs are
nanoseconds of CPU for each item, such as a byte or a packet.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding
from fabricbench.diagnosis.stacks import KERNEL, Frame, Samples, Stack
from fabricbench.model.causes import (
    BlamedFunction,
    BlamedPart,
    CpuCost,
    NothingBlamed,
    Program,
    Sent,
)
from fabricbench.model.evidence import Missing, Observation, Obstacle
from fabricbench.model.topics import Topic

Key = TypeVar("Key", bound=Hashable)
Part = Topic | Program

_LEAST_GAIN = 0.02  # as a share of the two sides' mean cost
_STANDARD_ERRORS = 4  # so many, because hundreds of functions are compared
_LEAST_SPREAD = 0.12  # by this share, one function's cost varies between repeats
_LEAST_SAMPLES = 50
_MOSTLY_WAITING = 0.5  # as a share of the old side's cost
_LEAST_SHARE_IF_NAMED = 0.02  # of the slowdown
_MOST_PARTS, _MOST_FUNCTIONS = 2, 3
_LEAST_WEIGHT, _WEIGHT_OF_WHOLE_SLOWDOWN = 2, 7
_FABRIC_THREADS = ("sender", "receiver", "ovs", "handler", "revalidator", "pmd", "vpp", "urcu")


@dataclass(frozen=True)
class Profile:
    """What was observed and sampled of one side in one repeat."""

    observation: Observation
    samples: Samples

    @property
    def cost_of_a_sample(self) -> float:
        """Return the nanoseconds of CPU for each item that one sample stands for."""
        return self.observation.recording.period_nanoseconds / self.observation.items

    @cached_property
    def cost(self) -> float:
        """Return the nanoseconds of CPU that each item took."""
        return self.samples.stacks.total() * self.cost_of_a_sample

    @property
    def elapsed(self) -> float:
        """Return the nanoseconds that each item took, waiting included."""
        return 1e9 * self.observation.seconds / self.observation.items


class Pair(NamedTuple):
    """The profiles of both sides in one repeat."""

    new: Profile
    old: Profile


@dataclass(frozen=True)
class _Gain:
    """How much more a part or a function costs on the new side."""

    mean: float
    stands_out: bool
    """Whether it gained in every repeat, and by more than noise explains."""


class ProfileDifference:
    """The comparison of both sides' profiles of one kind of traffic, over several repeats."""

    def __init__(self, sent: Sent, pairs: Sequence[Pair]) -> None:
        self._sent = sent
        self.pairs = [
            pair for pair in pairs if pair.new.observation.items and pair.old.observation.items
        ]
        """The repeats in which both sides carried something."""
        self._new_stacks = Counter[Stack]()
        for pair in self.pairs:
            self._new_stacks += pair.new.samples.stacks
        self._has_enough_samples = self._new_stacks.total() >= _LEAST_SAMPLES
        self._sees_kernel = any(_names_kernel_code(stack) for stack in self._new_stacks)

    @property
    def is_usable(self) -> bool:
        """Tell whether there are enough samples, with the kernel's symbols, to blame anything."""
        return self._has_enough_samples and self._sees_kernel

    def missing(self) -> Iterator[Missing]:
        """Yield the symbols that would have made the profile tell more."""
        if self._has_enough_samples and not self._sees_kernel:
            yield Missing(Obstacle.KERNEL_SYMBOLS_HIDDEN)
        for frames in self._blamed.values():
            for frame in frames:
                if not frame.has_symbol:
                    yield Missing(Obstacle.NO_SYMBOLS, frame.file)

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each part that is blamed, or one that says that none is."""
        if not self.is_usable:
            return
        cost = self._cost
        if not self._blamed:
            is_mostly_waiting = self._slowdown > max(
                _MOSTLY_WAITING * cost.old, 2 * (cost.new - cost.old)
            )
            yield Finding(NothingBlamed(self._sent, cost, is_mostly_waiting), weight=0)
        for position, (part, frames) in enumerate(self._blamed.items()):
            functions = tuple(self._blame_function(part, frame) for frame in frames)
            share = self._share_of_slowdown(self._part_gains[part])
            yield Finding(
                BlamedPart(self._sent, cost if position == 0 else None, part, share, functions),
                weight=_LEAST_WEIGHT + _WEIGHT_OF_WHOLE_SLOWDOWN * share,
                topic=Topic.OTHER_PROGRAMS if isinstance(part, Program) else part,
            )

    def _blame_function(self, part: Part, frame: Frame) -> BlamedFunction:
        share = self._share_of_slowdown(self._function_gains[part, frame.name])
        caller = "" if topics.of_function(frame.name) else self._usual_caller(part, frame)
        return BlamedFunction(frame.name, frame.file, frame.has_symbol, share, caller)

    def _usual_caller(self, part: Part, helper: Frame) -> str:
        """Return the function of a part under which a helper has most of its samples, if any."""
        callers = Counter[str]()
        for stack, samples in self._new_stacks.items():
            if stack.function.name == helper.name and _part_of(stack) == part:
                known = (frame.name for frame in stack.frames if topics.of_function(frame.name))
                callers[next(known, "")] += samples
        return max(callers, key=callers.__getitem__)

    @cached_property
    def _blamed(self) -> dict[Part, list[Frame]]:
        """Return the parts that are blamed, the worst first, each with the functions to name."""
        if not self.is_usable or self._slowdown <= 0:
            return {}
        frames = {stack.function.name: stack.function for stack in self._new_stacks}
        blamed: dict[Part, list[Frame]] = {}
        for part in self._part_gains:
            names = self._functions_to_name(part)
            if names and len(blamed) < _MOST_PARTS:
                blamed[part] = [frames[name] for name in names[:_MOST_FUNCTIONS]]
        return blamed

    def _functions_to_name(self, part: Part) -> list[str]:
        """Return the functions to blame in a part, the worst first. An innocent part has none."""
        part_gain = self._part_gains[part]
        gains = {
            name: gain
            for (its_part, name), gain in self._function_gains.items()
            if its_part == part
        }
        # Kernels rename and inline functions, so one counts only if its part has gained too.
        standing_out = [
            name
            for name, gain in gains.items()
            if gain.stands_out and part_gain.mean > gain.mean / 2
        ]
        if standing_out or not part_gain.stands_out:
            return standing_out
        least_gain = _LEAST_SHARE_IF_NAMED * self._slowdown
        notable = [name for name, gain in gains.items() if gain.mean >= least_gain]
        return notable or list(gains)[:1]

    @cached_property
    def _part_gains(self) -> dict[Part, _Gain]:
        return _gains_by(_part_of, self.pairs)

    @cached_property
    def _function_gains(self) -> dict[tuple[Part, str], _Gain]:
        return _gains_by(lambda stack: (_part_of(stack), stack.function.name), self.pairs)

    @cached_property
    def _cost(self) -> CpuCost:
        """Return each side's cost, as a mean over the repeats."""
        return CpuCost(
            item=self.pairs[0].new.observation.item,
            new=statistics.fmean(pair.new.cost for pair in self.pairs),
            old=statistics.fmean(pair.old.cost for pair in self.pairs),
        )

    @cached_property
    def _slowdown(self) -> float:
        """Return the extra nanoseconds for each item: those that elapsed, or of CPU if more."""
        elapsed = statistics.fmean(pair.new.elapsed - pair.old.elapsed for pair in self.pairs)
        return max(elapsed, self._cost.new - self._cost.old)

    def _share_of_slowdown(self, gain: _Gain) -> float:
        """Return a gain as a share of the slowdown.

        Where other parts became cheaper, the blamed ones gained more than the slowdown. The share
        is then of all that they gained.
        """
        gained_by_blamed = sum(self._part_gains[part].mean for part in self._blamed)
        return min(1, gain.mean / max(self._slowdown, gained_by_blamed))


def _gains_by(key_of: Callable[[Stack], Key], pairs: Sequence[Pair]) -> dict[Key, _Gain]:
    """Group the stacks by a key, and return each group's gain, the greatest first."""
    new_counts = [_count_samples_by(key_of, pair.new) for pair in pairs]
    old_counts = [_count_samples_by(key_of, pair.old) for pair in pairs]
    gains = {}
    for key in sum(new_counts, Counter[Key]()):
        new_samples = [counts[key] for counts in new_counts]
        old_samples = [counts[key] for counts in old_counts]
        gains[key] = _gain(pairs, new_samples, old_samples)
    return {key: gains[key] for key in sorted(gains, key=lambda key: -gains[key].mean)}


def _count_samples_by(key_of: Callable[[Stack], Key], profile: Profile) -> Counter[Key]:
    counts = Counter[Key]()
    for stack, samples in profile.samples.stacks.items():
        counts[key_of(stack)] += samples
    return counts


def _gain(pairs: Sequence[Pair], new_samples: Sequence[int], old_samples: Sequence[int]) -> _Gain:
    """Return the gain of a part or function that has those numbers of samples in each repeat."""
    gains, shares, variances = [], [], []
    for pair, new_count, old_count in zip(pairs, new_samples, old_samples, strict=True):
        new_cost = new_count * pair.new.cost_of_a_sample
        old_cost = old_count * pair.old.cost_of_a_sample
        gains.append(new_cost - old_cost)
        # The machine's speed differs between repeats, so noise is judged on shares of the whole.
        whole_cost = (pair.new.cost + pair.old.cost) / 2 or math.inf
        shares.append((new_cost - old_cost) / whole_cost)
        # A count of samples is a Poisson variable, whose variance is the count itself.
        sampling_variance = (
            new_count * pair.new.cost_of_a_sample**2 + old_count * pair.old.cost_of_a_sample**2
        )
        variances.append((sampling_variance + (_LEAST_SPREAD * old_cost) ** 2) / whole_cost**2)
    variance = statistics.fmean(variances)
    if len(shares) > 1:
        variance = max(variance, statistics.variance(shares))
    standard_error = math.sqrt(variance / len(pairs))
    least_share = max(_LEAST_GAIN, _STANDARD_ERRORS * standard_error)
    stands_out = min(gains) > 0 and statistics.fmean(shares) > least_share
    return _Gain(statistics.fmean(gains), stands_out)


def _part_of(stack: Stack) -> Part:
    """Return the part that a sample counts for. A helper, such as a hash, counts for its caller."""
    frame_topics = [topics.of_function(frame.name) for frame in stack.frames]
    known = [topic for topic in frame_topics if topic]
    if known:
        is_called_by_ovs = known[0] is Topic.CONNTRACK and Topic.OVS_CONNTRACK in known
        return Topic.OVS_CONNTRACK if is_called_by_ovs else known[0]
    if stack.frames[0].is_kernel and stack.thread.startswith(_FABRIC_THREADS):
        return Topic.REST_OF_KERNEL
    return topics.of_function(stack.thread) or Program(stack.thread)


def _names_kernel_code(stack: Stack) -> bool:
    """Tell whether a stack names a function or a module of the kernel, which may hide both."""
    return any(
        frame.is_kernel and (frame.has_symbol or frame.file != KERNEL) for frame in stack.frames
    )
