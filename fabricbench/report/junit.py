"""A test's figures, as the properties of its case in JUnit XML."""

from collections.abc import Iterator

from fabricbench.model.results import Results
from fabricbench.report import sides, wording


def properties(results: Results) -> Iterator[tuple[str, object]]:
    names = sides.names(results)
    for each in results.measurements:
        parts = wording.of_measurement(each), wording.FORMS.get(each.form), names.get(each.site)
        what = ", ".join(filter(None, parts))
        yield f"{wording.of_fabric(each)}: {what} ({each.unit})", each.value
    for check in results.checks:
        low, high = check.interval
        figures = {"value": check.value, "low": low, "high": high, "limit": check.limit}
        for name, value in (*figures.items(), ("verdict", check.verdict)):
            yield f"{check.subject}: {wording.of_check(check)}: {name}", value
    for diagnosis in results.diagnoses:
        yield "diagnosis", "\n".join(diagnosis.lines)
