"""Find the runs at which a fabric got slower or faster, in all runs below some folders."""

import time
from collections.abc import Sequence
from pathlib import Path

from fabricbench.cli.arguments import Parser
from fabricbench.cli.output import write
from fabricbench.errors import BadInput
from fabricbench.history.accepting import accept, read_accepted
from fabricbench.history.finding import find_shifts
from fabricbench.history.reading import files_below, read_history
from fabricbench.history.stops import find_stops
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.exit_status import exit_status
from fabricbench.model.history import History
from fabricbench.model.text import printable
from fabricbench.plugin.option_values import read_new_file, read_path
from fabricbench.registry.limits_reader import load_history_limits
from fabricbench.report import histories, page


def main(arguments: list[str]) -> int:
    """Run `fabricbench history`, and return its exit status."""
    epilog = "The exit status is 1 while a fall is in effect, or something is no longer measured."
    parser = Parser("history", __doc__, epilog)
    parser.add_argument("folders", nargs="+", metavar="DIR")
    parser.add_argument("--output", metavar="FILE", help="the page (default: history_TIME.html)")
    parser.add_argument(
        "--gate", action="store_true", help="has no effect: a history is always strict"
    )
    add_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if options.output is None:
        options.output = time.strftime("history_%F_%H-%M-%S.html")
    output = read_new_file("--output", options.output)
    files = files_below(read_path("DIR", folder) for folder in options.folders)
    if not files:
        raise BadInput(f"there is no results.json below {', '.join(options.folders)}")
    history = judge_runs(files, options.accepted, options.limits)
    write(output, page.render_history(history))
    print(printable("\n".join(histories.terminal(history))))
    return exit_status([history.verdict])


def add_options(parser: Parser) -> None:
    """Add the options that every command takes which judges a history."""
    parser.add_argument("--accepted", metavar="FILE", help="the known steps, with their reasons")
    parser.add_argument("--limits", metavar="FILE", help="overrides for [history] of limits.toml")


def judge_runs(files: Sequence[Path], accepted: str | None, limits: str | None) -> History:
    """Read the runs and judge them. `accepted` and `limits` are those options as typed."""
    accepted_steps = [] if accepted is None else read_accepted(read_path("--accepted", accepted))
    overrides = None if limits is None else read_path("--limits", limits)
    history = read_history(files, load_history_limits(DEFAULT_LIMITS, overrides))
    find_shifts(history)
    find_stops(history)
    accept(history, accepted_steps)
    return history
