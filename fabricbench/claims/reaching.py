"""The exact check that the same gets through on both sides. It comes before any measuring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fabricbench.claims.bench import Fabric
from fabricbench.claims.deciding import require_passed
from fabricbench.diagnosis import settings
from fabricbench.errors import DeadTraffic
from fabricbench.model.causes import SideDifferences
from fabricbench.model.evidence import Configuration
from fabricbench.model.messages import ListRules, ReadConfiguration, TryAttempts
from fabricbench.model.notes import CandidateReachesOtherwise
from fabricbench.model.omissions import Omission
from fabricbench.model.reachability import Attempt
from fabricbench.model.results import Check
from fabricbench.reachability.attempts import choose_attempts, large_attempts, paths_of
from fabricbench.reachability.judging import Comparison
from fabricbench.reachability.narrowing import measured_directions, narrowed, needed_attempts
from fabricbench.reachability.rules import named_by
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.rounds import ask_all
from fabricbench.target.builds import Build
from fabricbench.topology import Topology

# These are shares of a target's timeout. The longer silence outwaits a lost ARP request.
_SILENCE, _PATIENT_SILENCE = 0.01, 0.06
_TIMEOUTS_TO_TRY = 3
_MOST_ATTEMPTS_AT_ONCE = 3000  # each has a socket of its own

Open = dict[Side, set[Attempt]]


def reachable_part(fabric: Fabric) -> Fabric:
    """Return what of a fabric is open on all sides, and raise if the sides differ in that.

    Only the first test of a fabric makes the check, and only that one fails by it.
    """
    bench, topology = fabric.bench, fabric.topology
    if topology not in bench.run.open_parts:
        trials = _Trials(fabric)
        checks = trials.judge()
        bench.run.open_parts[topology] = trials.open_part()
        require_passed(bench, checks)
        fabric = trials.fabric
    open_part = bench.run.open_parts[topology]
    if not open_part:
        ports = "port of --dport" if bench.plan.target.ports else "port that was tried"
        raise DeadTraffic(f"{topology.name}: no TCP {ports} is open on both sides, on any path")
    return bench.rebuilt_as(fabric, open_part)


class _Trials:
    """This makes the same attempts on each side of one fabric."""

    def __init__(self, fabric: Fabric) -> None:
        self._bench = bench = fabric.bench
        self._measured = fabric.topology
        whole = fabric.topology.with_all_paths()
        self.fabric = bench.rebuilt_as(fabric, whole)
        self._paths = paths_of(whole)
        self._sides = [Side(connection, whole) for connection in bench.run.connections]
        (self._old,) = (side for side in self._sides if side.connection is bench.run.old)
        self._configurations: list[Mapping[Side, Configuration]] = []

        builds = self._new_builds()
        bundled_rules = "\n".join(ruleset.text for ruleset in whole.rulesets)
        named = named_by(ask_all(builds, ListRules()).values(), bundled_rules)
        self._choice = choose_attempts(whole, named, bench.plan)
        self._tried = self._choice.attempts
        self._open = self._try(builds, self._tried, _SILENCE)
        self._try_large_ones(builds)
        self._confirm(builds)

    def judge(self) -> list[Check]:
        """Record and return the check. Of a ranking's candidates, only note the differences."""
        bench, results = self._bench, self._bench.run.results
        expected = bench.plan.expectations.names
        results.names_tried += (
            str(name) for name in expected if any(map(name.matches, self._tried))
        )
        checks = []
        for side in self._sides:
            if side == self._old:
                continue
            reached = self._comparison(side).reached(self._choice.ports_not_tried)
            if bench.plan.candidates:
                if self._open[side] != self._open[self._old]:
                    labels = side.connection.label, self._old.connection.label
                    results.add_note(CandidateReachesOtherwise(*labels, reached))
                continue
            checks.append(results.add_check(Check.of_reach(bench.test, self.fabric.name, reached)))
            if not reached.holds:
                self._note_changed_settings(side)
        return checks

    def open_part(self) -> Topology | None:
        """Return the topology to measure, and record the paths that it lacks."""
        plan, open_on_old = self._bench.plan, self._open[self._old]
        usable = set.intersection(*self._open.values())
        if plan.candidates:  # One that closes what it must not is measured there, and so breaks.
            for side in self._sides:
                finding = self._comparison(side).finding
                usable.update(each for each in open_on_old if finding(each) == "closed")
        part = narrowed(self._measured, usable, open_on_old, plan.target)
        kept = measured_directions(part) if part else []
        for direction in measured_directions(self._measured):
            if direction not in kept:
                self._bench.run.results.omissions.append(Omission("closed", direction=direction))
        return part

    def _comparison(self, new: Side) -> Comparison:
        sides = self._open[new], self._open[self._old]
        return Comparison(self._paths, self._tried, *sides, self._bench.plan)

    def _new_builds(self) -> dict[Side, Build]:
        self._bench.close()
        self._bench.on_round()
        return {side: self._bench.sampler.next_build(side) for side in self._sides}

    def _try_large_ones(self, builds: Mapping[Side, Build]) -> None:
        large = large_attempts(set.intersection(*self._open.values()), self._bench.plan)
        self._tried = [*self._tried, *large]
        for side, got_through in self._try(builds, large, _SILENCE).items():
            self._open[side] |= got_through

    def _confirm(self, used: Mapping[Side, Build]) -> None:
        """Try all that a verdict would rest on again: by itself, patiently and on new builds.

        Among thousands of attempts, a rate limit or a full queue takes some by chance.
        """
        plan = self._bench.plan
        needed = set(needed_attempts(self._measured, plan.target))
        doubtful = []
        for attempt in self._tried:
            states = {attempt in got_through for got_through in self._open.values()}
            wanted = plan.expectations.should_be_open(attempt) or attempt in needed
            if len(states) > 1 or (wanted and states == {False}):
                doubtful.append(attempt)
        if not doubtful:
            return
        self._read_settings(used)
        builds = self._new_builds()
        for side, got_through in self._try(builds, doubtful, _PATIENT_SILENCE).items():
            self._open[side] = self._open[side].difference(doubtful) | got_through
        self._read_settings(builds)

    def _try(
        self, builds: Mapping[Side, Build], attempts: Sequence[Attempt], silence: float
    ) -> Open:
        timeout = self._old.connection.target.timeout
        request = TryAttempts(self._paths, (), silence * timeout, _TIMEOUTS_TO_TRY * timeout)
        found: Open = {side: set() for side in builds}
        for first in range(0, len(attempts), _MOST_ATTEMPTS_AT_ONCE):
            self._bench.run.budget.require(0)
            some = replace(request, attempts=attempts[first : first + _MOST_ATTEMPTS_AT_ONCE])
            for side, got_through in ask_all(builds, some, some.most_seconds).items():
                found[side] |= got_through
        return found

    def _read_settings(self, builds: Mapping[Side, Build]) -> None:
        plan = self._bench.plan
        if plan.explain != "never" and not plan.candidates:
            self._configurations.append(ask_all(builds, ReadConfiguration()))

    def _note_changed_settings(self, new: Side) -> None:
        """Record how the sides are set up differently, which is the likely cause."""
        of_new, of_old = (
            [read[side] for read in self._configurations] for side in (new, self._old)
        )
        if of_new and (changed := settings.differences(of_new, of_old)):
            note = SideDifferences(self.fabric.name, (), tuple(changed), ())
            self._bench.run.results.add_note(note)
