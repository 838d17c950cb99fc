"""The results of a run while it lasts, with typed values in place of sentences."""

from dataclasses import dataclass, field, replace

from fabricbench.model.causes import Explanation, Reason
from fabricbench.model.notes import Note, Objection
from fabricbench.model.results import Check, Results


@dataclass
class RunRecord(Results):
    """What the engine writes to. `report.stored_text.worded` makes the stored `Results` of it."""

    typed_notes: list[Note] = field(default_factory=list)
    typed_objections: list[Objection] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    """Each of these is stored as a diagnosis."""
    baseline_reasons: dict[int | None, list[Reason]] = field(default_factory=dict)
    """What differs from the baselines, by the position of each check that failed against them."""

    def add_note(self, note: Note) -> None:
        if note not in self.typed_notes:
            self.typed_notes.append(note)

    def add_check(self, check: Check) -> Check:
        """Record a check, and return it with its position, by which a later look replaces it."""
        self.checks.append(replace(check, position=len(self.checks)))
        return self.checks[-1]

    def replace_check(self, earlier: Check, later: Check) -> Check:
        """Record `later` in the place of a check that `add_check` has returned, and return it."""
        assert earlier.position is not None
        self.checks[earlier.position] = replace(later, position=earlier.position)
        return self.checks[earlier.position]

    def latest(self, check: Check) -> Check:
        """Return a check as it stands now, since a later look may have replaced it."""
        return check if check.position is None else self.checks[check.position]
