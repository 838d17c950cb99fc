"""The verdict on a whole run, which says more than its exit status."""

from typing import Literal

from fabricbench.model.results import Results

RunVerdict = Literal["pass", "fail", "inconclusive", "interrupted", "not judged", "ranked"]


def run_verdict(results: Results) -> RunVerdict:
    """Return a run's verdict. An inconclusive comparison exits with 1, but is not called failed."""
    if results.exit_status not in (0, 1):
        return "interrupted"
    outcomes = {ending.true_outcome for ending in results.tests}
    if results.exit_status == 1:
        has_failed_test = bool(outcomes & {"failed", "error"})
        has_failed_check = any(check.verdict == "fail" for check in results.checks)
        if "inconclusive" in outcomes and not has_failed_test and not has_failed_check:
            return "inconclusive"
        return "fail"
    if results.is_comparison and results.profile == "smoke":
        return "not judged"
    if "inconclusive" in outcomes:
        return "inconclusive"
    return "ranked" if results.rankings else "pass"
