"""One comparison, with the exit statuses that `git bisect run` expects."""

import sys
from pathlib import Path

from fabricbench.cli.arguments import Parser
from fabricbench.cli.bisection import Answer
from fabricbench.cli.child_run import run_comparison
from fabricbench.errors import BadInput
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.exit_status import OF_GIT_BISECT, exit_status
from fabricbench.plugin.revision_options import is_revision
from fabricbench.plugin.target_options import PREFIXES, read_candidate
from fabricbench.stats.sequential import Verdict

_VERDICTS: dict[Answer, Verdict] = {"good": "pass", "slow": "fail", "cannot tell": "inconclusive"}
_STOP_BISECTING = 128


def main(arguments: list[str]) -> int:
    try:
        return _step(arguments)
    except (
        Exception,
        KeyboardInterrupt,
    ) as error:  # any status from 1 to 127 would blame the commit
        print(f"ERROR: {str(error) or 'interrupted'}", file=sys.stderr)
        return _STOP_BISECTING


def _step(arguments: list[str]) -> int:
    parser = Parser(
        "bisect-step",
        __doc__,
        "The arguments are pytest's, with --against. The exit status is 0 for good, 1 for slow, "
        "125 if it cannot tell, and 128, which stops git, for bad usage.",
    )
    parser.add_argument("--against", action="append", required=True, metavar="KEY=VALUE")
    for key in ("kernel", *PREFIXES):
        parser.add_argument(f"--{key}", help="what this commit has built")
    given = vars(parser.parse_known_args(arguments)[0])
    try:
        for key in ("kernel", *PREFIXES):
            if given[key] is not None and not is_revision(key, given[key]):
                read_candidate(key, given[key])
    except BadInput as error:
        print(f"cannot tell, as this commit did not build: {error}")
        return exit_status(["inconclusive"], OF_GIT_BISECT)
    with temporary_folder() as folder:
        run = run_comparison(["--explain=never", "--gate", *arguments], Path(folder, "step"))
    if not run:
        print("good: both sides hold the same programs")
        return exit_status(["pass"], OF_GIT_BISECT)
    print(f"{run.answer}: {run.summary}")
    return exit_status([_VERDICTS[run.answer]], OF_GIT_BISECT)
