"""Find the first slow kernel or Open vSwitch in an ordered list."""

import time
from itertools import count
from pathlib import Path

from fabricbench.cli.arguments import Parser
from fabricbench.cli.bisection import Answer, bisect
from fabricbench.cli.child_run import run_suite
from fabricbench.errors import BadInput
from fabricbench.model.exit_status import OF_BISECT, exit_status
from fabricbench.plugin.option_values import read_path
from fabricbench.plugin.target_options import read_candidate


def main(arguments: list[str]) -> int:
    parser = Parser(
        "bisect",
        __doc__,
        "Other arguments are pytest's, such as -k ovs_chain, or your suite's path before the "
        "candidates. The exit status is 0 if one is found and confirmed, 1 if the last is no "
        "slower than the first, and 3 if it cannot tell.",
    )
    lists = parser.add_mutually_exclusive_group(required=True)
    lists.add_argument(
        "--kernels", nargs="+", action="extend", metavar="KERNEL", help="the good one first"
    )
    lists.add_argument(
        "--ovs-prefixes", nargs="+", action="extend", metavar="PREFIX", help="the good one first"
    )
    parser.add_argument("--results", metavar="DIR", help="a new folder for every step's results")
    given, selection = parser.parse_known_args(arguments)
    key, candidates = ("kernel", given.kernels) if given.kernels else ("ovs", given.ovs_prefixes)
    if len(candidates) < 2:
        raise BadInput("bisection needs at least two candidates")
    folder = read_path("--results", given.results or time.strftime("results/bisect_%F_%H-%M-%S"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--results: {folder} is in use; name a new folder")
    for candidate in candidates:
        read_candidate(key, candidate)
    steps = count(1)

    def compare(new: int, old: int) -> Answer:
        targets = [f"--{key}={candidates[new]}", f"--against={key}={candidates[old]}"]
        print(f"{candidates[new]} against {candidates[old]}", flush=True)
        run = run_suite([*selection, *targets, "--gate"], Path(folder, f"step-{next(steps)}"))
        print(f"  {run.answer}: {run.summary}", flush=True)
        return run.answer

    finding = bisect(len(candidates), compare)
    suspects = [candidates[index] for index in finding.suspects]
    print(f"Each step's report is in {folder}")
    if finding.confirmed:
        print(f"First slow: {suspects[0]}, confirmed against its predecessor")
        return exit_status(["fail"], OF_BISECT)
    if not suspects:
        print("The last is no slower than the first")
        return exit_status(["pass"], OF_BISECT)
    print(f"Cannot tell: no single step was confirmed. The suspects are {', '.join(suspects)}")
    return exit_status(["inconclusive"], OF_BISECT)
