"""Which questions still need repeats, and when each of them is judged."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from fabricbench.host.clock import clock
from fabricbench.sampling.protocol import Cell, Samples, Side
from fabricbench.stats.sequential import Judgement, Looks, half_width

# A suspicion is how much worse a check looks so far, in tolerances.
_MAY_BE_HARMED = 0.5
_LOOKS_HARMED = 1
_LOOKS_BADLY_HARMED = 2
_MOST_REPEATS_OF_A_SUSPECT = 8  # plain harm has failed by then
_SECONDS_IF_RED = 40  # in which other checks may still show what else is harmed


@dataclass(frozen=True)
class Goal:
    """A goal says when a question is judged, and how long it is pursued."""

    looks: Looks
    seconds: float = math.inf
    """An open verdict gets this much time, once every question has its least repeats."""
    most_repeats: float = math.inf
    """An open verdict gets no more repeats than this. Only `precision` goes beyond."""
    precision: float = math.inf
    seconds_for_precision: float = 0

    def wants_a_verdict(self, answer: Judgement, seconds_spent: float) -> bool:
        is_open = answer.verdict == "inconclusive" and answer.count < self.most_repeats
        return is_open and seconds_spent <= self.seconds

    def wants_precision(self, answer: Judgement, seconds_spent: float) -> bool:
        is_too_wide = half_width(answer.interval) > self.precision
        return is_too_wide and seconds_spent <= self.seconds_for_precision


@dataclass(frozen=True, eq=False)
class Question:
    """A question is answered from the rounds that measured all of its cells."""

    cells: Sequence[Cell]
    goal: Goal
    judge: Callable[[], Judgement] = lambda: Judgement("pass")
    suspicion: Callable[[], float] = lambda: 0
    """This tells how much worse the new side looks so far: 0 is no change, and 1 the limit."""


class OpenQuestions:
    """The questions that are put to one protocol, with their latest answers."""

    def __init__(
        self,
        questions: Sequence[Question],
        samples: Samples,
        broken_sides: Collection[Side],
        stops_at_failure: bool,
    ) -> None:
        self.answers: dict[Question, Judgement] = {}
        self._samples = samples
        self._broken_sides = broken_sides
        self._stops_at_failure = stops_at_failure
        self._repeats = dict.fromkeys(questions, 0.0)
        """Each question that is still open is here, with the number of its repeats."""
        self._judged_at: dict[Question, float] = {}
        self._suspicions = dict.fromkeys(questions, 0.0)
        self._started = clock.monotonic()
        self._had_least_repeats_at = math.inf

    @property
    def is_red(self) -> bool:
        return any(answer.verdict == "fail" for answer in self.answers.values())

    @property
    def have_least_repeats(self) -> bool:
        return all(count >= question.goal.looks.least for question, count in self._repeats.items())

    @property
    def further_seconds(self) -> float:
        """The time since every question had its least repeats."""
        return max(0, clock.monotonic() - self._had_least_repeats_at)

    def update(self) -> None:
        """Judge the questions that have reached a look, and close those that need no more."""
        for question in self._repeats:
            self._repeats[question] = count = self._count_repeats(question)
            looks = question.goal.looks.counts
            if count in looks or count > looks[-1]:
                self._judge(question)
            # After the first few repeats, a suspicion moves too little between two looks to matter.
            if count in looks or 0 < count <= _MOST_REPEATS_OF_A_SUSPECT:
                self._suspicions[question] = question.suspicion()
        if self.have_least_repeats:
            self._had_least_repeats_at = min(self._had_least_repeats_at, clock.monotonic())
        is_red = self.is_red
        self._close([question for question in self._repeats if self._is_done(question, is_red)])

    def close_all(self) -> None:
        """Judge what is still open on the repeats that it has, since no more will come."""
        for question in self._repeats:
            self._repeats[question] = self._count_repeats(question)
        self._close(list(self._repeats))

    def next_round(self) -> tuple[set[Cell], set[Cell]]:
        """Return the cells that need another repeat, and those of them that may be harmed."""
        suspicions = {question: self._suspicions[question] for question in self._repeats}
        wanted = list(suspicions)
        if self._stops_at_failure:
            # A few short rounds for these may end the whole gate.
            urgent = [
                question
                for question, suspicion in suspicions.items()
                if suspicion >= _LOOKS_BADLY_HARMED
                and self._repeats[question] < _MOST_REPEATS_OF_A_SUSPECT
            ]
            wanted = urgent or wanted
        suspects = [question for question in wanted if suspicions[question] >= _MAY_BE_HARMED]
        return _cells_of(wanted), _cells_of(suspects)

    def _count_repeats(self, question: Question) -> float:
        """Return infinity if no further repeat can come, as after dead traffic."""
        for side, load in question.cells:
            if (side, load) in self._samples.deaths or side in self._broken_sides:
                return math.inf
        return len(self._samples.of(question.cells))

    def _judge(self, question: Question) -> None:
        count = self._repeats[question]
        if not count or self._judged_at.get(question) == count:
            return
        self._judged_at[question] = count
        earlier, latest = self.answers.get(question), question.judge()
        has_failed_before = earlier is not None and earlier.verdict == "fail"
        if latest.verdict == "fail" or not has_failed_before:
            self.answers[question] = latest

    def _is_done(self, question: Question, is_red: bool) -> bool:
        goal, count = question.goal, self._repeats[question]
        if count >= goal.looks.counts[-1]:
            return True
        answer = self.answers.get(question)
        if answer and goal.wants_precision(answer, self.further_seconds):
            return False
        if is_red:
            return not self._may_show_more_harm(question)
        if answer is None or count < goal.looks.least:
            return False
        return not goal.wants_a_verdict(answer, self.further_seconds)

    def _may_show_more_harm(self, question: Question) -> bool:
        """Tell whether a question is worth more repeats, though a failure has decided the test."""
        answer, count = self.answers.get(question), self._repeats[question]
        if answer and answer.verdict != "inconclusive":
            return False
        if clock.monotonic() - self._started > _SECONDS_IF_RED:
            return False
        if count < question.goal.looks.least and not self._stops_at_failure:
            return True
        return count < _MOST_REPEATS_OF_A_SUSPECT and self._suspicions[question] >= _LOOKS_HARMED

    def _close(self, questions: Sequence[Question]) -> None:
        for question in questions:
            self._judge(question)  # it may have ended between two looks
            del self._repeats[question]


def _cells_of(questions: Sequence[Question]) -> set[Cell]:
    return {cell for question in questions for cell in question.cells}
