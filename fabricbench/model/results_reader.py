"""Open a stored `results.json`, or say in one line why not."""

import json
import math
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fabricbench.errors import BadInput
from fabricbench.model import older_results
from fabricbench.model.results import FORMAT, SUBJECT, Results
from fabricbench.model.text import read_text

_REQUIRED_FIELDS = {"format", "environment", "measurements", "checks"}


def load_results(path: Path) -> Results:
    """Read a stored run from its `results.json`, or from the folder that holds that."""
    if path.is_dir():
        path = path / "results.json"
    try:
        stored = json.loads(read_text(path, most_mib=512))
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply to be a results.json") from None
    except ValueError as error:
        raise BadInput(f"{path} is truncated, or is not JSON: {error}") from None
    return parse_results(stored, str(path))


def parse_results(stored: object, path: str) -> Results:
    """Check decoded JSON and turn it into results. An error names `path` as its source."""
    if not isinstance(stored, dict) or "format" not in stored:
        raise BadInput(f"{path} is not a fabricbench results.json: it has no 'format' field")
    if isinstance(stored["format"], int) and stored["format"] > FORMAT:
        raise BadInput(
            f"{path} has the newer format {stored['format']}, and this fabricbench reads "
            f"format {FORMAT}: upgrade fabricbench"
        )
    missing = sorted(_REQUIRED_FIELDS - stored.keys())
    if missing:
        raise BadInput(f"{path} is not a fabricbench results.json: it has no {missing[0]!r} field")
    try:
        results = _adapter().validate_python(stored)
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))
        raise BadInput(f"{path} is damaged: {field}: {first_error['msg']}") from None
    _refuse_damage(results, path)
    if "routine_notes" not in stored:  # it came with the other typed fields
        older_results.add_typed_fields(results)
    return results


def _refuse_damage(results: Results, path: str) -> None:
    """Refuse results that have the right types, but that no run can have stored."""
    if results.measurements and not results.rankings and SUBJECT not in results.environment:
        raise BadInput(f"{path} is damaged: its environment has no {SUBJECT!r} target")
    for position, measurement in enumerate(results.measurements):
        figures = measurement.value, *measurement.samples
        if not measurement.samples or not all(map(math.isfinite, figures)):
            raise BadInput(f"{path} is damaged: measurements.{position} lacks finite samples")
    for position, check in enumerate(results.checks):
        if check.is_exact and not (check.agreement or check.walked or check.reached):
            raise BadInput(f"{path} is damaged: checks.{position} is exact and has no agreement")


@cache
def _adapter() -> TypeAdapter[Results]:
    """Make the validator once: that is slow, a history needs it often, and most runs never."""
    return TypeAdapter(Results)
