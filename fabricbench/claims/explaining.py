"""Say why a fabric is slower than on the reference, or for a pass, how the sides differ."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from fabricbench.claims import reasons
from fabricbench.claims.bench import Fabric
from fabricbench.claims.recording import mean_counts
from fabricbench.diagnosis import kernel_options, settings, stacks
from fabricbench.diagnosis.counters import CounterDifference
from fabricbench.diagnosis.finding import Finding, one_line
from fabricbench.diagnosis.profiles import Profile, ProfileDifference
from fabricbench.diagnosis.ranking import rank
from fabricbench.errors import MissingPrerequisite
from fabricbench.host.clock import clock
from fabricbench.model.results import PROFILES_FOLDER, Check, Diagnosis, FlameGraph
from fabricbench.model.workloads import Load
from fabricbench.report import wording
from fabricbench.report.wording import some
from fabricbench.sampling.profiling import Profiling, Question
from fabricbench.sampling.protocol import Side

_MOST_OBSERVED, _MOST_IN_A_NOTE = 6, 12
_LONGEST_FILE_STEM = 150
_NAMES_OF_FILES = ("tune", "cni")
_TRAFFIC_CHECK = "the traffic check"


class Explainer:
    def __init__(self, fabric: Fabric, theirs: Side) -> None:
        self._fabric, self._bench, self._sides = fabric, fabric.bench, (fabric.side, theirs)
        self._profiling = Profiling(self._bench.run, self._bench.sampler, self._sides)
        self._targets = [side.connection.target for side in self._sides]
        self._is_self = self._targets[0] == self._targets[1]

    def read_settings(self, checks: Sequence[Check]) -> None:
        """A pass needs the settings of two pairs of builds, and need not build any for that."""
        if not self._is_self and all(check.verdict != "fail" for check in checks):
            self._profiling.read_standing()

    def explain(self, checks: Sequence[Check]) -> None:
        failed = [check for check in checks if check.verdict == "fail"]
        explain = self._bench.plan.explain
        if explain == "always" or (failed and explain == "failures"):
            chosen = self._chosen(failed or checks)
            has_aged = bool(failed) and all(check.stage != "fresh" for check in failed)
            self._diagnose(list(map(self._question, chosen)), chosen, failed, has_aged)
        # Each look at the settings takes builds, so it is left to a full test.
        if not failed and not self._is_self and not self._bench.is_brief:
            self._note_differences()

    def explain_death(self) -> None:
        """Of traffic without which there is no verdict."""
        if self._bench.plan.explain != "never":
            self._diagnose([Question(None, is_dead=True)], [], [], of_standing=True)

    def _chosen(self, checks: Sequence[Check]) -> list[Check]:
        """The worst quiet flow, whose profile is the clearest, and the worst of all."""
        ordered = sorted(checks, key=lambda check: (check.stage != "fresh", check.value))
        quiet = [
            check
            for check in ordered
            if check.form == "quiet" and not check.is_dead and self._manner(check) == "in_turns"
        ]
        is_red = ordered[0].verdict == "fail"
        return [*quiet[:1], *ordered[: not quiet or (is_red and ordered[0] is not quiet[0])]]

    def _manner(self, check: Check) -> str:
        return self._bench.workload(self._load(check)).manner

    def _question(self, check: Check) -> Question:
        return Question(self._load(check), check.is_dead)

    def _load(self, check: Check) -> Load:
        registry = self._bench.run.registry
        # A soak's memory is no workload's metric.
        workload = registry.workload_of(
            check.metric if check.metric in registry.metrics else "idle_cpu"
        )
        streams = self._fabric.streams if workload.has_streams else 1
        return Load(workload.name, check.form, check.direction, streams, ip=check.ip)

    def _diagnose(
        self,
        questions: Sequence[Question],
        chosen: Sequence[Check],
        failed: Sequence[Check],
        of_standing: bool,
    ) -> None:
        start, profiling = clock.monotonic(), self._profiling
        profiling.ask(questions, of_standing)
        found = Diagnosis(self._bench.test, self._fabric.name, "", [])
        measured = []
        for question, check in zip_longest(questions, chosen):
            measured += self._measured(question, check, found)
        differences = self._differences()
        names = [wording.of_check(check) for check in failed] if chosen else [_TRAFFIC_CHECK]
        is_untuned = self._targets[0].tune == self._targets[1].tune
        versions = self._versions()
        inferred, observed = rank(
            versions, differences, measured, names, bool(versions) and is_untuned
        )
        found.inferred = one_line(inferred) if failed or not chosen else ""
        found.observed = observed[:_MOST_OBSERVED]
        if not differences and not versions and profiling.configurations:
            found.observed.append("no version or setting differs")
        elif left_out := len(observed[_MOST_OBSERVED:]):
            found.observed.append(f"{left_out} more, in the lists of report.html")
        found.settings = [*versions, *(each.in_full for each in differences)]
        found.missing = list(dict.fromkeys(map(one_line, [*found.missing, *profiling.missing])))
        found.seconds = round(clock.monotonic() - start, 1)
        self._bench.run.results.diagnoses.append(found)
        for check in failed:
            check.reasons = found.lines

    def _measured(self, question: Question, check: Check | None, found: Diagnosis) -> list[Finding]:
        """Its details go into `found`."""
        traffic = (
            wording.of_check(replace(check, stage="fresh", pooled=[])) if check else _TRAFFIC_CHECK
        )
        pairs = [
            (Profile(a, stacks.parse(a.recording)), Profile(b, stacks.parse(b.recording)))
            for a, b in (
                map(k.__getitem__, self._sides)
                for k in self._profiling.observations.get(question, ())
            )
        ]
        found.missing += [
            k for pair in pairs for each in pair for k in each.observation.recording.missing
        ]
        findings: list[Finding] = []
        if pairs:
            counters = CounterDifference(traffic, pairs)
            findings += counters.findings()
            found.counters += counters.in_full()
        profile = ProfileDifference(traffic, [] if question.is_dead else pairs)
        found.missing += profile.missing
        if profile.is_usable:
            findings += profile.findings()
            found.functions += profile.functions
            found.flame_graphs.append(
                FlameGraph(traffic, profile.flames(), self._keep(traffic, profile))
            )
        if not check or check.verdict != "fail" or check.is_dead:
            return findings
        # The verdict's own builds: a daemon may grow only once it has carried their traffic.
        load = replace(self._load(check), stage=check.stage)
        taken = [own for k, own in self._bench.run.samples.items() if k.sides == self._sides]
        readings = (
            [k for own in taken for k in own.readings((side, load))] for side in self._sides
        )
        ours, theirs = (mean_counts(each) if each else {} for each in readings)
        if check.metric == "idle_memory":
            grown = reasons.grown_programs(ours, theirs).items()
            findings += [Finding(line, 5, f"the memory of {name}") for name, line in grown]
        elif not profile.is_usable and (counts := reasons.differing_counts(ours, theirs)):
            findings.append(Finding(f"{traffic}: {'; '.join(counts)}", 3))
        return findings

    def _keep(self, traffic: str, profile: ProfileDifference) -> dict[str, str]:
        words = re.findall(r"\w+", f"{self._bench.test.rpartition('/')[2]} {traffic}", re.ASCII)
        stem, files = "-".join(words)[-_LONGEST_FILE_STEM:], {}
        for side, text in zip(self._sides, profile.folded(), strict=True):
            name = f"{stem}.{side.connection.name}.folded"
            self._bench.run.keep(name, text)
            files[side.connection.name] = f"{PROFILES_FOLDER}/{name}"
        return files

    def _note_differences(self) -> None:
        self._profiling.read_enough()
        # That the scripts' names differ does not show that one of them did anything.
        shown = [*self._versions(), *(each.briefly for each in self._differences())]
        name, unread = self._fabric.name, "".join(f" {k}." for k in {*self._profiling.missing})
        self._bench.run.results.note(
            f"New differs from old on {name} in {some(shown, _MOST_IN_A_NOTE, '; ')}.{unread}"
            if shown
            else f"The change may have done nothing: on {name}, new and old do not differ in "
            f"any version or setting that can be read.{unread}"
        )

    def _versions(self) -> list[str]:
        ours, theirs = (side.connection.environment for side in self._sides)
        versions = {key: text for key, text in ours.items() if key not in _NAMES_OF_FILES}
        return reasons.differing_environments(versions, theirs)

    def _differences(self) -> list[settings.Difference]:
        profiling, kernels = self._profiling, [each.kernel for each in self._targets]
        ours, theirs = ([each[side] for each in profiling.configurations] for side in self._sides)
        profiling.missing += [text for each in (*ours, *theirs) for text in each.missing]
        # With one build of each side, every random address would be a difference.
        found = settings.differences(ours, theirs) if ours[1:] else []
        try:
            return found + (kernel_options.differences(*kernels) if len({*kernels}) > 1 else [])
        except MissingPrerequisite as error:
            profiling.missing.append(str(error))
            return found
