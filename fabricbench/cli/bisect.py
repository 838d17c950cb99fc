"""Find the first slow commit in a range, or the first slow kernel or Open vSwitch in a list."""

import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from fabricbench.cli.arguments import Parser, has_selection
from fabricbench.cli.bisection import Answer, Finding, bisect
from fabricbench.cli.child_run import ChildRun, run_suite
from fabricbench.cli.gate import usual_selection
from fabricbench.cli.project import with_defaults
from fabricbench.errors import BadInput
from fabricbench.host.ownership import make_results_folder
from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.exit_status import OF_BISECT, exit_status
from fabricbench.model.target import Target
from fabricbench.plugin import revision_options
from fabricbench.plugin.option_values import read_path
from fabricbench.plugin.revision_options import PRODUCTS, Source, read_source
from fabricbench.plugin.same_programs import have_same_programs
from fabricbench.plugin.target_options import read_candidate
from fabricbench.revisions.building import BuildFailed

_LISTS = {"kernels": "kernel", "ovs_prefixes": "ovs"}
_MOST_NAMED = 20


def main(arguments: list[str]) -> int:
    parser = _parser()
    given, others = parser.parse_known_args(arguments)
    options = _LISTS | {f"{each}_revisions": each for each in PRODUCTS}
    ((option, product),) = (each for each in options.items() if getattr(given, each[0]) is not None)
    given, others = parser.parse_known_args(
        with_defaults(arguments, (*PRODUCTS, "against"), others)
    )
    if any(each.partition("=")[0] in ("--against", f"--{product}") for each in others):
        raise BadInput(f"bisect chooses both sides: leave out --against and --{product}")
    folder = read_path("--results", given.results or time.strftime("results/bisect_%F_%H-%M-%S"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--results: {folder} is in use; name a new folder")
    source = None if option in _LISTS else read_source(given)
    candidates = _candidates(getattr(given, option), product, source)
    selection = [] if has_selection(others) else usual_selection([product], others)
    passed_on = [*others, *selection, *_passed_on(given)]
    steps = _Steps(product, source, passed_on, folder, is_named_by_user=bool(given.results))
    finding = steps.search(candidates)
    while source and finding.confirmed:
        before, blamed = candidates[finding.suspects[0] - 1 : finding.suspects[0] + 1]
        if not source.repository.is_parent(before, of=blamed):
            break
        branch = source.repository.merged_by(blamed)
        if not (branch[1:] and (within := steps.search(branch)).confirmed):
            break
        candidates, finding = branch, within
    return steps.conclude(finding, candidates)


def _parser() -> Parser:
    parser = Parser(
        "bisect",
        __doc__,
        "It starts with the tests of `gate`, unless other arguments select some, such as -k "
        "ovs_chain, or your suite's path before the candidates. The exit status is 0 if one is "
        "found and confirmed, 1 if the last is no slower than the first, and 3 if it cannot tell.",
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    for each in PRODUCTS:
        add(f"--{each}-revisions", metavar="GOOD..SLOW", help="of --repo, each made by --build")
    for option, name in (("--kernels", "KERNEL"), ("--ovs-prefixes", "PREFIX")):
        add(option, nargs="+", action="extend", metavar=name, help="the good one first")
    for option, (name, about) in revision_options.OPTIONS.items():
        parser.add_argument(option, metavar=name, help=about)
    parser.add_argument("--results", metavar="DIR", help="a new folder for every step's results")
    return parser


def _passed_on(given: Namespace) -> list[str]:
    typed = {k: getattr(given, k[2:].replace("-", "_")) for k in revision_options.OPTIONS}
    return [f"{option}={value}" for option, value in typed.items() if value is not None]


def _candidates(given: str | list[str], product: str, source: Source | None) -> list[str]:
    if isinstance(given, list):
        if len(given) < 2:
            raise BadInput("bisection needs at least two candidates")
        for each in given:
            read_candidate(product, each)
        return given
    assert source
    first, dots, last = given.strip().partition("..")
    if not (first and dots) or last.startswith("."):
        raise BadInput(f"--{product}-revisions={given!r}: write GOOD..SLOW, such as v3.4.0..main")
    commits = source.repository.between(first, last or "HEAD")
    if len(commits) < 2:  # the good one is the later, so a fix is sought
        commits = source.repository.between(last or "HEAD", first)[::-1]
    if len(commits) < 2:
        raise BadInput(f"--{product}-revisions: both ends of {given} are the same commit")
    return commits


class _Steps:
    def __init__(
        self,
        product: str,
        source: Source | None,
        arguments: list[str],
        folder: Path,
        is_named_by_user: bool,
    ) -> None:
        self._product, self._source, self._folder = product, source, folder
        self._is_named_by_user = is_named_by_user
        self._arguments, self._is_narrowed = arguments, False
        self._numbers = count(1)
        self._confirmation: ChildRun | None = None
        self._unbuilt: set[str] = set()
        self._has_measured = False

    def search(self, candidates: Sequence[str]) -> Finding:
        def compare(new: int, old: int) -> Answer:
            return self._compare(candidates[new], candidates[old], are_neighbours=new == old + 1)

        return bisect(len(candidates), compare)

    def conclude(self, finding: Finding, candidates: Sequence[str]) -> int:
        suspects = [self._name(candidates[index]) for index in finding.suspects[:_MOST_NAMED]]
        suspects += [f"and {more:,} more"] if (more := len(finding.suspects[_MOST_NAMED:])) else []
        print(f"Each step's report is in {self._folder}")
        if finding.confirmed and (run := self._confirmation):
            print(self._blame(*candidates[finding.suspects[0] - 1 : finding.suspects[0] + 1]))
            diagnosis = (line for each in run.results.diagnoses for line in each.lines)
            print(*(f"  {each}" for each in (run.summary, *diagnosis)), sep="\n")
            return exit_status(["fail"], OF_BISECT)
        if not suspects:
            print("The last is no slower than the first")
            return exit_status(["pass"], OF_BISECT)
        print("Cannot tell: no single step was confirmed. The suspects are", *suspects, sep="\n  ")
        return exit_status(["inconclusive"], OF_BISECT)

    def _blame(self, good: str, slow: str) -> str:
        if not self._source or self._source.repository.is_parent(good, of=slow):
            return f"First slow: {self._name(slow)}, confirmed against its predecessor"
        if self._source.repository.is_parent(slow, of=good):
            return f"First fast: {self._name(good)}, confirmed against its predecessor"
        return (
            f"Already slow where the ends fork: {self._name(slow)}. To find what made the good one "
            f"faster, bisect {good[:12]}..{slow[:12]}"
        )

    def _name(self, candidate: str) -> str:
        return str(self._source.repository.revision(candidate)) if self._source else candidate

    def _compare(self, new: str, old: str, are_neighbours: bool) -> Answer:
        """Only neighbours can be the last step, which needs a diagnosis."""
        print(f"{self._name(new)} against {self._name(old)}", flush=True)
        with ExitStack() as builds:
            old_target = self._target(old, builds)
            new_target = self._target(new, builds) if old_target else None
            if not (old_target and new_target):
                return "cannot tell"
            if have_same_programs(new_target, old_target):
                if not self._has_measured:  # only the two ends come before any measuring
                    raise BadInput("both ends hold the same programs, so neither can be slower")
                print("  good: both hold the same programs", flush=True)
                return "good"
            run = self._run(self._arguments, new, old, are_neighbours)
            self._has_measured = True
            if run.answer == "slow" and are_neighbours:
                self._confirmation = run
            if run.answer == "slow" and not self._is_narrowed and not are_neighbours:
                self._narrow(run, new, old)
        return run.answer

    def _run(self, arguments: list[str], new: str, old: str, explains: bool = False) -> ChildRun:
        key, scheme = self._product, "git:" * bool(self._source)
        sides = [f"--{key}={scheme}{new}", f"--against={key}={scheme}{old}"]
        arguments = [*arguments, *sides, "--gate", *["--explain=never"] * (not explains)]
        try:
            make_results_folder(self._folder, self._is_named_by_user)
        except OSError as error:
            raise BadInput(f"--results: cannot create {self._folder}: {error.strerror}") from None
        run = run_suite(arguments, self._folder / f"step-{next(self._numbers)}")
        print(f"  {run.answer}: {run.summary}", flush=True)
        return run

    def _target(self, candidate: str, held: ExitStack) -> Target | None:
        """Return None for a revision that does not build or run."""
        if not self._source:
            return read_candidate(self._product, candidate)
        if candidate in self._unbuilt:
            return None
        revision = self._source.repository.revision(candidate)
        try:
            folder = held.enter_context(self._source.builder.built(revision, self._product))
            target = read_candidate(self._product, str(folder))
        except BadInput as error:
            if not self._is_narrowed:  # with an end missing, there is nothing to look for
                raise
            self._unbuilt.add(candidate)
            cause = "it does not build" if isinstance(error, BuildFailed) else "it does not run"
            print(f"  skipped, since {cause}: {error}", flush=True)
            return None
        return replace(target, commits=((self._product, str(revision)),))

    def _narrow(self, run: ChildRun, new: str, old: str) -> None:
        """To the checks that failed between the two ends, if they also fail alone."""
        failed = [k for k in run.results.checks if k.verdict == "fail" and not k.is_dead]
        # That command has no selection. It has no secrets either, so these come as typed.
        own = ("--explain", "--project-file", *revision_options.OPTIONS)
        kept = without([f"--{self._product}", "--against", *own], arguments_of(run.results.rerun))
        kept += [each for each in self._arguments if each.partition("=")[0] in own]
        tests = dict.fromkeys(check.test for check in failed)
        endings = [ending for ending in run.results.tests if ending.test in tests]
        if all("--soak" in ending.unused_options for ending in endings):
            kept = without(["--soak"], kept)
        self._arguments = [*kept, *tests]
        self._is_narrowed = True
        metrics = {each.metric: None for each in failed if each.stage == "fresh"}
        if metrics and len(failed) < len(run.results.checks):
            print(f"The same, with only {', '.join(metrics)}", flush=True)
            alone = without(["--metrics", "--soak"], self._arguments)
            alone.append(f"--metrics={','.join(metrics)}")
            if self._run(alone, new, old).answer == "slow":
                self._arguments = alone
