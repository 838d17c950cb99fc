"""The file in which a team accepts the steps that it knows."""

import tomllib
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from fabricbench.errors import BadInput
from fabricbench.history.finding import rank
from fabricbench.model.history import Finding, History, StoredRun
from fabricbench.model.text import read_text


class Accepted(BaseModel, extra="forbid"):
    run: str | datetime | date
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    down_to: float = Field(0, ge=0, le=1)

    def names(self, run: StoredRun) -> bool:
        """By its folder, its start, or the day of that."""
        text = str(self.run).strip()
        with suppress(ValueError):
            if ":" in text:
                written, started = map(datetime.fromisoformat, (text, run.started))
                return written in (started, started.replace(tzinfo=None))
        return text in (run.name, run.started[:10])


class _File(BaseModel, extra="forbid"):
    step: list[Accepted] = []


def read_accepted(path: Path) -> list[Accepted]:
    try:
        return _File.model_validate(tomllib.loads(read_text(path, most_mib=1))).step
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(k + 1 if isinstance(k, int) else k) for k in first["loc"][:3])
        raise BadInput(f"{path}: {where}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None


def accept(history: History, accepted: list[Accepted]) -> None:
    """An entry accepts one finding on each machine, so that the next night's is not hidden."""
    for entry in accepted:
        near = [
            k for k in history.findings if k.worst.ratio < 1 and any(map(entry.names, k.nearby))
        ]
        near.sort(key=lambda each: entry.names(each.run))
        for finding in {each.worst.series.figure.machine: each for each in near}.values():
            _accept(finding, entry, history)
        stops = [each for each in history.stops if any(map(entry.names, each.nearby))]
        for stop in stops:
            stop.accepted_because = entry.reason
        if not near and not stops:
            history.notes.append(f"No fall is at {entry.run}, where one is accepted.")
    rank(history)


def _accept(finding: Finding, entry: Accepted, history: History) -> None:
    if finding.worst.ratio >= entry.down_to:
        finding.accepted_because = entry.reason
    else:
        history.notes.append(f"The fall at {entry.run} is accepted only down to {entry.down_to:g}.")
