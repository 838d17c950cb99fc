"""Every command's exit status, from the verdicts on all that it was asked."""

from collections.abc import Iterable
from typing import NamedTuple

from fabricbench.stats.sequential import Verdict

INTERRUPTED = 2
BAD_USAGE = 4


class Statuses(NamedTuple):
    """The exit status that a command gives for each verdict."""

    passed: int = 0
    failed: int = 1
    inconclusive: int = 1


STRICT = Statuses()
LENIENT = Statuses(inconclusive=0)
"""Only a plain run without --gate, which compares nothing, is lenient."""
OF_BISECT = Statuses(passed=1, failed=0, inconclusive=3)
"""`fabricbench bisect` sets out to find a failure, so finding one is its success."""
OF_GIT_BISECT = Statuses(inconclusive=125)
"""`git bisect run` skips a revision for which its command exits with 125."""


def exit_status(verdicts: Iterable[Verdict], statuses: Statuses = STRICT) -> int:
    """Return the status for the worst of the verdicts. With none at all, nothing has passed."""
    distinct = set(verdicts)
    if "fail" in distinct:
        return statuses.failed
    return statuses.passed if distinct == {"pass"} else statuses.inconclusive
