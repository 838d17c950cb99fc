"""Open a stored `results.json`, or say in one line why not."""

import json
import math
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fabricbench.errors import BadInput
from fabricbench.model.results import FORMAT, SUBJECT, Results
from fabricbench.model.text import read_text

_REQUIRED = {"format", "environment", "measurements", "checks"}


def load_results(path: Path) -> Results:
    """`path` is the file, or the folder of the run."""
    if path.is_dir():
        path = path / "results.json"
    try:
        stored = json.loads(read_text(path, most_mib=512))
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply to be a results.json") from None
    except ValueError as error:
        raise BadInput(f"{path} is truncated, or is not JSON: {error}") from None
    return parse_results(stored, str(path))


@cache
def _adapter() -> TypeAdapter[Results]:
    """It is slow to make: a history needs it a thousand times, and most runs never."""
    return TypeAdapter(Results)


def parse_results(stored: object, path: str) -> Results:
    """`path` names where it came from."""
    if not isinstance(stored, dict) or "format" not in stored:
        raise BadInput(f"{path} is not a fabricbench results.json: it has no 'format' field")
    if isinstance(stored["format"], int) and stored["format"] > FORMAT:
        raise BadInput(
            f"{path} has the newer format {stored['format']}, and this fabricbench reads "
            f"format {FORMAT}: upgrade fabricbench"
        )
    if missing := sorted(_REQUIRED - stored.keys()):
        raise BadInput(f"{path} is not a fabricbench results.json: it has no {missing[0]!r} field")
    try:
        results = _adapter().validate_python(stored)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise BadInput(f"{path} is damaged: {field}: {first['msg']}") from None
    if results.measurements and not results.rankings and SUBJECT not in results.environment:
        raise BadInput(f"{path} is damaged: its environment has no {SUBJECT!r} target")
    for position, each in enumerate(results.measurements):
        if not each.samples or not all(map(math.isfinite, (each.value, *each.samples))):
            raise BadInput(f"{path} is damaged: measurements.{position} lacks finite samples")
    return results
