"""The comparisons of a bisection: each builds two candidates, and gates one against the other."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from fabricbench.cli.bisection import Answer, Finding, bisect
from fabricbench.cli.child_run import ChildRun, run_in_child
from fabricbench.errors import BadInput
from fabricbench.host.ownership import make_results_folder
from fabricbench.model.run_description import RunDescription
from fabricbench.model.target import Target
from fabricbench.plugin.revision_options import Source
from fabricbench.plugin.same_programs import have_same_programs
from fabricbench.plugin.target_options import checked_target
from fabricbench.revisions.building import BuildFailed
from fabricbench.revisions.repository import SCHEME


class Comparisons:
    """Compares candidates, which are commits if there is a `source`, and otherwise builds.

    Once the two ends have differed, later comparisons run only what failed between them.
    """

    def __init__(
        self, run: RunDescription, product: str, source: Source | None, folder: Path
    ) -> None:
        self._run = run
        self._product = product
        self._source = source
        self._folder = folder
        self._step_numbers = count(1)
        self._unusable: set[str] = set()
        self._has_measured = False
        self.confirmation: ChildRun | None = None
        """The last run in which a candidate was slower than the one just before it."""

    def search(self, candidates: Sequence[str]) -> Finding:
        def compare(new: int, old: int) -> Answer:
            return self._compare(candidates[new], candidates[old], are_neighbours=new == old + 1)

        return bisect(len(candidates), compare)

    def name_of(self, candidate: str) -> str:
        if self._source:
            return str(self._source.repository.revision(candidate))
        return candidate

    @property
    def _is_narrowed(self) -> bool:
        return bool(self._run.only_tests)

    def _compare(self, new: str, old: str, are_neighbours: bool) -> Answer:
        print(f"{self.name_of(new)} against {self.name_of(old)}", flush=True)
        with ExitStack() as builds_in_use:
            old_target = self._target_of(old, builds_in_use)
            if old_target is None:
                return "cannot tell"
            new_target = self._target_of(new, builds_in_use)
            if new_target is None:
                return "cannot tell"
            if have_same_programs(new_target, old_target):
                if not self._has_measured:  # only the two ends come before any measuring
                    raise BadInput("both ends hold the same programs, so neither can be slower")
                print("  good: both hold the same programs", flush=True)
                return "good"
            # Only neighbours can be the last step, which needs a diagnosis.
            step = self._measure(self._run, new, old, explains=are_neighbours)
            self._has_measured = True
            if step.answer == "slow":
                if are_neighbours:
                    self.confirmation = step
                elif not self._is_narrowed:
                    self._narrow(step, new, old)
        return step.answer

    def _measure(self, run: RunDescription, new: str, old: str, explains: bool) -> ChildRun:
        if self._source:
            new, old = SCHEME + new, SCHEME + old
        run = run.with_options(**{self._product: new}, against=(f"{self._product}={old}",))
        if not explains:
            run = run.with_options(explain="never")
        try:
            make_results_folder(self._folder, is_named_by_user=bool(run.options.results))
        except OSError as error:
            raise BadInput(f"--results: cannot create {self._folder}: {error.strerror}") from None
        step = run_in_child(run, self._folder / f"step-{next(self._step_numbers)}")
        print(f"  {step.answer}: {step.summary}", flush=True)
        return step

    def _target_of(self, candidate: str, builds_in_use: ExitStack) -> Target | None:
        """Build a candidate if it is a commit. Return None if it does not build or run."""
        if not self._source:
            return checked_target(self._product, candidate)
        if candidate in self._unusable:
            return None
        revision = self._source.repository.revision(candidate)
        try:
            build = self._source.builder.built(revision, self._product)
            target = checked_target(self._product, str(builds_in_use.enter_context(build)))
        except BadInput as error:
            if not self._is_narrowed:  # with an end missing, there is nothing to look for
                raise
            self._unusable.add(candidate)
            cause = "it does not build" if isinstance(error, BuildFailed) else "it does not run"
            print(f"  skipped, since {cause}: {error}", flush=True)
            return None
        return replace(target, commits=((self._product, str(revision)),))

    def _narrow(self, ends: ChildRun, new: str, old: str) -> None:
        """Keep the tests that failed between the ends, and their metrics if those fail alone."""
        checks = ends.results.checks
        failed = [check for check in checks if check.verdict == "fail" and not check.is_dead]
        failed_tests = dict.fromkeys(check.test for check in failed)
        self._run = replace(self._run, only_tests=tuple(failed_tests))
        metrics = dict.fromkeys(check.metric for check in failed if check.stage == "fresh")
        if not metrics or len(failed) == len(checks):
            return
        print(f"The same, with only {', '.join(metrics)}", flush=True)
        metrics_alone = self._run.with_options(metrics=",".join(metrics), soak=None)
        if self._measure(metrics_alone, new, old, explains=False).answer == "slow":
            self._run = metrics_alone
