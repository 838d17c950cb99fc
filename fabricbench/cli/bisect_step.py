"""One comparison, with the exit statuses that `git bisect run` expects."""

import sys
from dataclasses import replace
from pathlib import Path

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.bisection import Answer
from fabricbench.cli.child_run import run_comparison
from fabricbench.errors import BadInput
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.exit_status import OF_GIT_BISECT, exit_status
from fabricbench.model.options import Options
from fabricbench.plugin.revision_options import is_revision
from fabricbench.plugin.target_options import PREFIXES, checked_target
from fabricbench.stats.sequential import Verdict

_VERDICTS: dict[Answer, Verdict] = {"good": "pass", "slow": "fail", "cannot tell": "inconclusive"}
_STOP_BISECTING = 128


def main(arguments: list[str]) -> int:
    # After a fault of ours, any status from 1 to 127 would blame the commit.
    try:
        return _step(arguments)
    except (Exception, KeyboardInterrupt) as error:
        print(f"ERROR: {str(error) or 'interrupted'}", file=sys.stderr)
        return _STOP_BISECTING


def _step(arguments: list[str]) -> int:
    parser = RunParser(
        "bisect-step",
        __doc__,
        "Give what this commit has built as --kernel, --ovs, --ovn or --vpp, and the good build as "
        "--against. Other arguments are pytest's. The exit status is 0 for good, 1 for slow, 125 "
        "if it cannot tell, and 128, which stops git, for bad usage.",
    )
    _, run = parser.parse_run(arguments)
    if not run.options.against:
        parser.error("the following arguments are required: --against")
    try:
        _require_built_programs(run.options)
    except BadInput as error:
        print(f"cannot tell, as this commit did not build: {error}")
        return exit_status(["inconclusive"], OF_GIT_BISECT)
    run = run.with_options(gate=True, explain=run.options.explain or "never")
    run = replace(run, stops_at_failure=True)
    with temporary_folder() as folder:
        comparison = run_comparison(run, Path(folder, "step"))
    if comparison is None:
        print("good: both sides hold the same programs")
        return exit_status(["pass"], OF_GIT_BISECT)
    print(f"{comparison.answer}: {comparison.summary}")
    return exit_status([_VERDICTS[comparison.answer]], OF_GIT_BISECT)


def _require_built_programs(options: Options) -> None:
    for part in ("kernel", *PREFIXES):
        text = getattr(options, part)
        if text is not None and not is_revision(part, text):
            checked_target(part, text)
