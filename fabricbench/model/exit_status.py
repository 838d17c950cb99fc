"""Every command's exit status, from the verdicts on all that it was asked."""

from collections.abc import Iterable
from typing import NamedTuple

from fabricbench.stats.sequential import Verdict

INTERRUPTED, BAD_USAGE = 2, 4


class Statuses(NamedTuple):
    passed: int = 0
    failed: int = 1
    inconclusive: int = 1


STRICT = Statuses()
LENIENT = Statuses(inconclusive=0)
"""Only for a plain run without --gate, which compares nothing."""
OF_BISECT = Statuses(passed=1, failed=0, inconclusive=3)
"""It sets out to find a failure."""
OF_GIT_BISECT = Statuses(inconclusive=125)


def exit_status(verdicts: Iterable[Verdict], statuses: Statuses = STRICT) -> int:
    """With no verdict at all, nothing has passed."""
    found = set(verdicts)
    if "fail" in found:
        return statuses.failed
    return statuses.passed if found == {"pass"} else statuses.inconclusive
