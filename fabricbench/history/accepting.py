"""Read the file of --accepted, in which a team lists the steps that it knows, and apply it."""

import tomllib
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from fabricbench.errors import BadInput
from fabricbench.history.finding import sort_findings
from fabricbench.model.history import (
    FallTooDeep,
    Finding,
    History,
    Machine,
    NoFallToAccept,
    StoredRun,
)
from fabricbench.model.text import read_text


class Accepted(BaseModel, extra="forbid"):
    """One `[[step]]` of the file."""

    run: str | datetime | date
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    down_to: float = Field(0, ge=0, le=1)
    """The lowest ratio of speeds that is accepted."""

    def names(self, run: StoredRun) -> bool:
        """Tell whether the entry names that run: by its folder, its start, or the day of that."""
        text = str(self.run).strip()
        if ":" in text:
            with suppress(ValueError):  # a folder's name may have a colon too
                written = datetime.fromisoformat(text)
                started = datetime.fromisoformat(run.started)
                return written in (started, started.replace(tzinfo=None))
        day = run.started[: len("YYYY-MM-DD")]
        return text in (run.name, day)


class _File(BaseModel, extra="forbid"):
    """The whole file."""

    step: list[Accepted] = []


def read_accepted(path: Path) -> list[Accepted]:
    """Return the file's entries, or raise `BadInput` with the place of its first mistake."""
    try:
        return _File.model_validate(tomllib.loads(read_text(path, most_mib=1))).step
    except ValidationError as error:
        mistake = error.errors()[0]
        # The place reads like `step 2 reason`. People count steps from 1.
        place = [str(key + 1) if isinstance(key, int) else key for key in mistake["loc"][:3]]
        raise BadInput(f"{path}: {' '.join(place)}: {mistake['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None


def accept(history: History, accepted: list[Accepted]) -> None:
    """Mark the falls and stops that the entries accept, and note the entries that accept none."""
    for entry in accepted:
        falls = _falls_named_by(entry, history)
        for fall in falls:
            if fall.worst.ratio >= entry.down_to:
                fall.accepted_because = entry.reason
            else:
                history.notes.append(FallTooDeep(str(entry.run), entry.down_to))
        stops = [stop for stop in history.stops if any(map(entry.names, stop.nearby))]
        for stop in stops:
            stop.accepted_because = entry.reason
        if not falls and not stops:
            history.notes.append(NoFallToAccept(str(entry.run)))
    sort_findings(history)


def _falls_named_by(entry: Accepted, history: History) -> list[Finding]:
    """Return at most one fall of each machine, so that an entry does not hide the next night's.

    A fall at the very run that the entry names is preferred to one that is only near it.
    """
    by_machine: dict[Machine, Finding] = {}
    for finding in history.findings:
        if not finding.worst.is_fall or not any(map(entry.names, finding.nearby)):
            continue
        machine = finding.worst.series.figure.machine
        has_exact_one = machine in by_machine and entry.names(by_machine[machine].run)
        if entry.names(finding.run) or not has_exact_one:
            by_machine[machine] = finding
    return list(by_machine.values())
