"""A test's figures, as the properties of its case in JUnit XML."""

from collections.abc import Iterator

from fabricbench.model.results import Check, Results
from fabricbench.report import sides, wording


def properties(results: Results) -> Iterator[tuple[str, object]]:
    """Yield a name and a value for each measurement, each part of a check, and each diagnosis."""
    side_names = sides.names(results)
    for measurement in results.measurements:
        parts = (
            wording.of_measurement(measurement),
            wording.FORMS.get(measurement.form),
            side_names.get(measurement.site),
        )
        what = ", ".join(part for part in parts if part)
        yield f"{wording.of_fabric(measurement)}: {what} ({measurement.unit})", measurement.value
    for check in results.checks:
        for name, value in _parts_of(check).items():
            yield f"{check.subject}: {wording.of_check(check)}: {name}", value
    for diagnosis in results.diagnoses:
        yield "diagnosis", "\n".join(diagnosis.lines)


def _parts_of(check: Check) -> dict[str, object]:
    if check.agreement:
        counts = {"new": check.agreement.new_count, "old": check.agreement.old_count}
        return {**counts, "verdict": check.verdict}
    low, high = check.interval
    figures = {"value": check.value, "low": low, "high": high, "limit": check.limit}
    return {**figures, "verdict": check.verdict}
