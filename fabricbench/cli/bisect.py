"""Find the first slow commit in a range, or the first slow kernel or Open vSwitch in a list."""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.bisect_runs import Comparisons
from fabricbench.cli.bisection import Finding
from fabricbench.cli.project import with_defaults
from fabricbench.errors import BadInput
from fabricbench.model.exit_status import OF_BISECT, exit_status
from fabricbench.plugin.option_values import read_path
from fabricbench.plugin.revision_options import PRODUCTS, read_source
from fabricbench.plugin.target_options import checked_target
from fabricbench.revisions.repository import Repository

_MOST_SUSPECTS_NAMED = 20


def main(arguments: list[str]) -> int:
    parsed, run = _parser().parse_run(arguments)
    product, range_or_list = _chosen_candidates(parsed)
    if run.options.flags & {"--against", f"--{product}"}:
        raise BadInput(f"bisect chooses both sides: leave out --against and --{product}")
    run = with_defaults(run, ignored_flags=["--against", *(f"--{name}" for name in PRODUCTS)])
    run = replace(run.with_options(gate=True), selects_by_change=True, stops_at_failure=True)
    folder = _read_folder(run.options.results)

    source = None
    repository = None
    if isinstance(range_or_list, str):
        source = read_source(run.options)
        repository = source.repository
        candidates = _read_commits(range_or_list, product, repository)
    else:
        candidates = _read_list(range_or_list, product)
    comparisons = Comparisons(run, product, source, folder)
    finding = comparisons.search(candidates)
    if repository:
        candidates, finding = _follow_merges(comparisons, repository, candidates, finding)
    print(f"Each step's report is in {folder}")
    return _conclude(comparisons, repository, candidates, finding)


def _parser() -> RunParser:
    parser = RunParser(
        "bisect",
        __doc__,
        "It starts with the tests of `gate`, unless other arguments select some, such as -k "
        "ovs_chain, or your suite's path before the candidates. The exit status is 0 if one is "
        "found and confirmed, 1 if the last is no slower than the first, and 3 if it cannot tell.",
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    for product in PRODUCTS:
        add(f"--{product}-revisions", metavar="GOOD..SLOW", help="of --repo, each made by --build")
    for flag, metavar in (("--kernels", "KERNEL"), ("--ovs-prefixes", "PREFIX")):
        add(flag, nargs="+", action="extend", metavar=metavar, help="the good one first")
    return parser


def _chosen_candidates(parsed: Namespace) -> tuple[str, str | list[str]]:
    """Return the product to bisect, and either its range of revisions or its list of builds."""
    for product in PRODUCTS:
        revisions = getattr(parsed, f"{product}_revisions")
        if revisions is not None:
            return product, revisions
    if parsed.kernels:
        return "kernel", parsed.kernels
    return "ovs", parsed.ovs_prefixes


def _read_folder(text: str | None) -> Path:
    folder = read_path("--results", text or time.strftime("results/bisect_%F_%H-%M-%S"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--results: {folder} is in use; name a new folder")
    return folder


def _read_list(builds: list[str], product: str) -> list[str]:
    """Check each kernel or prefix now, so that a slip does not wait for its step."""
    if len(builds) < 2:
        raise BadInput("bisection needs at least two candidates")
    for build in builds:
        checked_target(product, build)
    return builds


def _read_commits(text: str, product: str, repository: Repository) -> list[str]:
    """Return the commits of GOOD..SLOW, from the good end to the slow one."""
    good, dots, slow = text.strip().partition("..")
    if not (good and dots) or slow.startswith("."):
        raise BadInput(f"--{product}-revisions={text!r}: write GOOD..SLOW, such as v3.4.0..main")
    slow = slow or "HEAD"
    commits = repository.between(good, slow)
    if len(commits) < 2:  # the good one is the later, so a fix is sought
        commits = list(reversed(repository.between(slow, good)))
    if len(commits) < 2:
        raise BadInput(f"--{product}-revisions: both ends of {text} are the same commit")
    return commits


def _follow_merges(
    comparisons: Comparisons, repository: Repository, commits: list[str], finding: Finding
) -> tuple[list[str], Finding]:
    """While the blamed commit is a merge, search the branch that it has merged."""
    while finding.confirmed:
        last_good, first_slow = _either_side_of(finding, commits)
        if not repository.is_parent(last_good, of=first_slow):
            break
        branch = repository.merged_by(first_slow)
        if len(branch) < 2:
            break
        finding_in_branch = comparisons.search(branch)
        if not finding_in_branch.confirmed:
            break
        commits, finding = branch, finding_in_branch
    return commits, finding


def _either_side_of(finding: Finding, candidates: list[str]) -> tuple[str, str]:
    """Return the last good candidate and the first slow one of a confirmed finding."""
    first_slow = finding.suspects[0]
    return candidates[first_slow - 1], candidates[first_slow]


def _conclude(
    comparisons: Comparisons, repository: Repository | None, candidates: list[str], finding: Finding
) -> int:
    """Print what was found, and return the exit status."""
    confirmation = comparisons.confirmation
    if finding.confirmed and confirmation:
        print(_blame(comparisons, repository, *_either_side_of(finding, candidates)))
        print(f"  {confirmation.summary}")
        for diagnosis in confirmation.results.diagnoses:
            for line in diagnosis.lines:
                print(f"  {line}")
        return exit_status(["fail"], OF_BISECT)
    if not finding.suspects:
        print("The last is no slower than the first")
        return exit_status(["pass"], OF_BISECT)
    print("Cannot tell: no single step was confirmed. The suspects are")
    for index in finding.suspects[:_MOST_SUSPECTS_NAMED]:
        print(f"  {comparisons.name_of(candidates[index])}")
    if len(finding.suspects) > _MOST_SUSPECTS_NAMED:
        print(f"  and {len(finding.suspects) - _MOST_SUSPECTS_NAMED:,} more")
    return exit_status(["inconclusive"], OF_BISECT)


def _blame(comparisons: Comparisons, repository: Repository | None, good: str, slow: str) -> str:
    if repository is None or repository.is_parent(good, of=slow):
        return f"First slow: {comparisons.name_of(slow)}, confirmed against its predecessor"
    if repository.is_parent(slow, of=good):
        return f"First fast: {comparisons.name_of(good)}, confirmed against its predecessor"
    return (
        f"Already slow where the ends fork: {comparisons.name_of(slow)}. To find what made the "
        f"good one faster, bisect {good[:12]}..{slow[:12]}"
    )
