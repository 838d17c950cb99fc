"""Explain why a fabric is slower on the new side, or after a pass, how the sides differ.

`sampling/profiling.py` collects the evidence, and `diagnosis/` compares and ranks it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fabricbench.claims import reasons
from fabricbench.claims.bench import Fabric
from fabricbench.claims.recording import mean_counts
from fabricbench.diagnosis import flames, kernel_options, settings, stacks
from fabricbench.diagnosis.counters import CounterDifference
from fabricbench.diagnosis.finding import Finding
from fabricbench.diagnosis.profiles import Pair, Profile, ProfileDifference
from fabricbench.diagnosis.ranking import rank
from fabricbench.host.clock import clock
from fabricbench.model.causes import (
    ChangedCounts,
    ChangedFact,
    ChangedSetting,
    CounterObservation,
    Explanation,
    Flames,
    Measured,
    MemoryOf,
    Sent,
    SideDifferences,
    TrafficCheck,
)
from fabricbench.model.evidence import Missing, Observation
from fabricbench.model.policies import POLICY_KINDS
from fabricbench.model.results import PROFILES_FOLDER, Check
from fabricbench.model.workloads import Load
from fabricbench.registry.catalog import AT_REST
from fabricbench.sampling.profiling import Profiling, Question
from fabricbench.sampling.protocol import Side

_LONGEST_FILE_STEM = 150
_WEIGHT_OF_A_GROWN_PROGRAM, _WEIGHT_OF_CHANGED_COUNTS = 5, 3
# Two files of different names may well do the same, and TCP's settings are among the sysctls.
_FACTS_THAT_ARE_NO_VERSIONS = ("tune", "cni", *POLICY_KINDS, "tcp settings")


@dataclass(frozen=True)
class _Inquiry:
    """One kind of traffic that a diagnosis runs again and looks into."""

    sent: Sent
    question: Question
    failed_check: Check | None = None
    """The failed check whose own measurements are compared too."""


@dataclass
class _Evidence:
    """What the inquiries of one diagnosis have yielded."""

    findings: list[Finding] = field(default_factory=list)
    counters: list[CounterObservation] = field(default_factory=list)
    flames: list[Flames] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)


class Explainer:
    """Looks into both sides of one comparison, and records what it finds with the run."""

    def __init__(self, fabric: Fabric, old_side: Side) -> None:
        self._fabric = fabric
        self._bench = fabric.bench
        self._new_side, self._old_side = fabric.side, old_side
        self._new_target = fabric.side.connection.target
        self._old_target = old_side.connection.target
        self._is_against_self = self._new_target == self._old_target
        self._profiling = Profiling(self._bench.run, self._bench.sampler, (fabric.side, old_side))

    def read_settings(self, checks: Sequence[Check]) -> None:
        """Read the settings of the fabrics that are up, unless one of the checks has failed.

        The note on a pass needs the settings of two repeats. This saves it building one.
        """
        if not self._is_against_self and not _failed_among(checks):
            self._profiling.read_standing()

    def explain(self, checks: Sequence[Check]) -> None:
        """Diagnose the checks that failed, as --explain asks. If none did, note what differs."""
        failed = _failed_among(checks)
        if failed:
            self._explain_failures(failed)
            return
        if self._bench.plan.explain == "always":
            self._diagnose(self._inquiries_into(checks), failed=[], on_standing_fabrics=False)
        # Reading the settings can take further repeats, which a brief test is spared.
        if not self._is_against_self and not self._bench.is_brief:
            self._note_differences()

    def explain_death(self) -> None:
        """Diagnose a fabric that carries no traffic, so that no check could be judged."""
        if self._bench.plan.explain != "never":
            inquiry = _Inquiry(TrafficCheck(), Question(load=None, is_dead=True))
            self._diagnose([inquiry], failed=[TrafficCheck()], on_standing_fabrics=True)

    def _explain_failures(self, failed: Sequence[Check]) -> None:
        """Diagnose from the failed checks alone. The others may have been cut short."""
        if self._bench.plan.explain == "never":
            return
        # A fault that shows only after sustained traffic is not in a new fabric.
        has_aged = all(check.stage != "fresh" for check in failed)
        failed_traffic = [_traffic_of(check) for check in failed]
        self._diagnose(self._inquiries_into(failed), failed_traffic, on_standing_fabrics=has_aged)

    def _inquiries_into(self, checks: Sequence[Check]) -> list[_Inquiry]:
        """Choose the worst single-core flow, whose profile is the clearest, and the worst of all.

        The worst of all is left out if it passed and there is a single-core flow. An exact check
        measures no speed, so there is nothing to profile for it.
        """
        timed = [check for check in checks if not check.is_exact]
        worst_first = sorted(timed, key=lambda check: (check.stage != "fresh", check.value))
        chosen = [check for check in worst_first if self._is_single_core_flow(check)][:1]
        if worst_first and worst_first[0] not in chosen:
            worst = worst_first[0]
            if worst.verdict == "fail" or not chosen:
                chosen.append(worst)
        inquiries = []
        for check in chosen:
            load = replace(self._load_of(check), only_metric=check.metric)
            question = Question(load, check.is_dead)
            has_measurements = check.verdict == "fail" and not check.is_dead
            failed_check = check if has_measurements else None
            inquiries.append(_Inquiry(_traffic_of(check), question, failed_check))
        return inquiries

    def _is_single_core_flow(self, check: Check) -> bool:
        """Tell whether a check is of a live flow that has one core to itself while it runs."""
        if check.form != "quiet" or check.is_dead:
            return False
        return self._bench.workload(self._load_of(check)).manner == "in_turns"

    def _load_of(self, check: Check) -> Load:
        """Return the load that a check measured, as it runs on a new fabric."""
        registry = self._bench.run.registry
        if check.metric in registry.metrics:
            workload = registry.workload_of(check.metric)
        else:  # a soak's memory is no workload's metric
            workload = AT_REST
        streams = self._fabric.streams if workload.has_streams else 1
        return Load(workload.name, check.form, check.direction, streams, ip=check.ip)

    def _diagnose(
        self, inquiries: Sequence[_Inquiry], failed: Sequence[Sent], on_standing_fabrics: bool
    ) -> None:
        """Run the inquiries' traffic again, compare the sides, and record the explanation."""
        start = clock.monotonic()
        self._profiling.ask([inquiry.question for inquiry in inquiries], on_standing_fabrics)
        evidence = _Evidence()
        for inquiry in inquiries:
            self._look_into(inquiry, evidence)
        versions = self._changed_versions()
        changed_settings, unread = self._changed_settings()
        new, old = self._new_target, self._old_target
        are_defaults = bool(versions) and (new.tune, new.policies) == (old.tune, old.policies)
        cause, observed = rank(versions, changed_settings, evidence.findings, failed, are_defaults)
        explanation = Explanation(
            test=self._bench.test,
            fabric=self._fabric.name,
            cause=cause if failed else None,
            observed=observed,
            versions=versions,
            settings=changed_settings,
            were_settings_compared=self._profiling.has_read_enough,
            counters=evidence.counters,
            flames=evidence.flames,
            missing=[*evidence.missing, *unread],
            seconds=clock.monotonic() - start,
        )
        self._bench.run.results.explanations.append(explanation)

    def _look_into(self, inquiry: _Inquiry, evidence: _Evidence) -> None:
        """Add to the evidence what the counters and profiles show of one inquiry's traffic."""
        pairs = [
            Pair(_profile_of(repeat[self._new_side]), _profile_of(repeat[self._old_side]))
            for repeat in self._profiling.observations.get(inquiry.question, ())
        ]
        for pair in pairs:
            evidence.missing += pair.new.observation.recording.missing
            evidence.missing += pair.old.observation.recording.missing
        if pairs:
            counters = CounterDifference(inquiry.sent, pairs)
            evidence.findings += counters.findings()
            evidence.counters += counters.in_full()
        profiles = ProfileDifference(inquiry.sent, [] if inquiry.question.is_dead else pairs)
        evidence.missing += profiles.missing()
        if profiles.is_usable:
            evidence.findings += profiles.findings()
            files = self._keep_stacks(inquiry.sent, profiles.pairs)
            evidence.flames.append(Flames(inquiry.sent, flames.boxes(profiles.pairs), files))
        if inquiry.failed_check:
            evidence.findings += self._findings_in_counts(inquiry.failed_check, profiles.is_usable)

    def _findings_in_counts(self, check: Check, has_profile: bool) -> list[Finding]:
        """Compare the counts of the very repeats on which a check failed.

        A daemon may grow only once it has carried their traffic, so new repeats would not do.
        """
        load = replace(self._load_of(check), stage=check.stage)
        new = self._mean_counts(self._new_side, load)
        old = self._mean_counts(self._old_side, load)
        metric = self._bench.run.registry.metrics.get(check.metric)
        if metric and metric.is_sum_of_programs:
            return [
                Finding(program, _WEIGHT_OF_A_GROWN_PROGRAM, MemoryOf(program.name))
                for program in reasons.grown_programs(new, old)
            ]
        changed = tuple(reasons.changed_counts(new, old))
        if has_profile or not changed:  # a profile says the same more finely
            return []
        return [Finding(ChangedCounts(_traffic_of(check), changed), _WEIGHT_OF_CHANGED_COUNTS)]

    def _mean_counts(self, side: Side, load: Load) -> dict[str, float]:
        """Return the mean counts of all that this comparison has measured of a load on one side."""
        readings = []
        for protocol, samples in self._bench.run.samples.items():
            if protocol.sides == (self._new_side, self._old_side):
                readings += samples.readings((side, load))
        return mean_counts(readings) if readings else {}

    def _keep_stacks(self, sent: Sent, pairs: Sequence[Pair]) -> dict[str, str]:
        """Store both sides' folded stacks beside the results, and return each target's file."""
        stem = _file_stem(self._bench.test, sent)
        files = {}
        for side, text in zip((self._new_side, self._old_side), flames.folded(pairs), strict=True):
            name = f"{stem}.{side.connection.name}.folded"
            self._bench.run.keep(name, text)
            files[side.connection.name] = f"{PROFILES_FOLDER}/{name}"
        return files

    def _note_differences(self) -> None:
        """Record how the sides differ, so that a change that did nothing does not pass unseen."""
        self._profiling.read_enough()
        changed_settings, unread = self._changed_settings()
        versions = tuple(self._changed_versions())
        note = SideDifferences(self._fabric.name, versions, tuple(changed_settings), tuple(unread))
        self._bench.run.results.add_note(note)

    def _changed_versions(self) -> list[ChangedFact]:
        new, old = self._new_side.connection.environment, self._old_side.connection.environment
        changed = reasons.changed_facts(new, old)
        return [fact for fact in changed if fact.key not in _FACTS_THAT_ARE_NO_VERSIONS]

    def _changed_settings(self) -> tuple[list[ChangedSetting], list[Missing]]:
        """Return the settings and kernel options that differ, and what could not be read."""
        new = [repeat[self._new_side] for repeat in self._profiling.configurations]
        old = [repeat[self._old_side] for repeat in self._profiling.configurations]
        unread = list(self._profiling.missing)
        for configuration in new + old:
            unread += configuration.missing
        # With one repeat of each side, every random address would be a difference.
        changed = settings.differences(new, old) if self._profiling.has_read_enough else []
        if self._new_target.kernel != self._old_target.kernel:
            options = kernel_options.compare(self._new_target.kernel, self._old_target.kernel)
            if isinstance(options, Missing):
                unread.append(options)
            elif options:
                changed.append(options)
        return changed, unread


def _failed_among(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.verdict == "fail"]


def _traffic_of(check: Check) -> Measured:
    return Measured(check.metric, check.form, check.direction, check.ip)


def _profile_of(observation: Observation) -> Profile:
    return Profile(observation, stacks.parse(observation.recording))


def _file_stem(test: str, sent: Sent) -> str:
    """Return a file name, without a suffix, that is unique to a test and its profiled traffic."""
    parts = [test.rpartition("/")[2]]
    if isinstance(sent, Measured):
        parts.append(sent.metric)
        if sent.form == "unconstrained":
            parts.append("at-full-speed")
        if sent.ip == 6:
            parts.append("over-IPv6")
        if sent.direction != "forward":
            parts.append(sent.direction)
    words = re.findall(r"\w+", " ".join(parts), re.ASCII)
    return "-".join(words)[-_LONGEST_FILE_STEM:]
