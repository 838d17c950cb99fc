"""Cut a script down to the few steps that show a finding."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain

from fabricbench.model.scripts import Command, Script, Step

Piece = Sequence[int]
"""Positions in a script's work, which are cut out together."""


def shrunk(
    script: Script, still_shows: Callable[[Script], bool], may_go_on: Callable[[], bool]
) -> Script:
    """Cut out ever smaller pieces, for as long as `may_go_on`."""
    for pieces_of in (_parts, _kinds_of_command, _equal_steps, _single_steps):
        script = _without_needless(script, pieces_of(script.work), still_shows, may_go_on)
    return script


def _without_needless(
    script: Script,
    pieces: list[Piece],
    still_shows: Callable[[Script], bool],
    may_go_on: Callable[[], bool],
) -> Script:
    """Try to do without each half of the pieces, then each quarter, and so on down to each one."""
    in_no_piece = set(range(len(script.work))).difference(*pieces)
    size = max(2, len(pieces))
    while size > 1:
        size = (size + 1) // 2
        # Later steps depend on earlier ones, so they go first.
        for first in reversed(range(0, len(pieces), size)):
            others = pieces[:first] + pieces[first + size :]
            if may_go_on() and still_shows(script.keeping(chain(in_no_piece, *others))):
                pieces = others
    return script.keeping(chain(in_no_piece, *pieces))


def _parts(steps: Sequence[Step]) -> list[Piece]:
    return _positions_by(step.part for step in steps)


def _kinds_of_command(steps: Sequence[Step]) -> list[Piece]:
    """Return such pieces as all traces, or all packets."""
    return _positions_by(isinstance(step, Command) and step.argv[:2] for step in steps)


def _equal_steps(steps: Sequence[Step]) -> list[Piece]:
    return _positions_by(steps)


def _single_steps(steps: Sequence[Step]) -> list[Piece]:
    return [[position] for position in range(len(steps))]


def _positions_by(labels: Iterable[Hashable]) -> list[Piece]:
    """Return the positions of each label. Those of an empty one belong to no piece."""
    positions = defaultdict(list)
    for position, label in enumerate(labels):
        if label:
            positions[label].append(position)
    return list(positions.values())
