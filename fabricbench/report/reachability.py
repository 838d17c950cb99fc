"""What gets through on one side alone, in words."""

from collections.abc import Iterator, Sequence

from fabricbench.formatting import counted, some
from fabricbench.model.reachability import Reached

_MOST_NAMED = 10
_LONGEST_OPTION = 98  # A longer one would be broken across two lines, and could not be pasted.


def value(reached: Reached) -> str:
    """Word a check for a table, such as `3 closed and 1 opened`."""
    counts = {
        "closed": len(reached.closed),
        "opened": len(reached.opened),
        "not as declared": len(reached.not_closed) + len(reached.not_opened),
    }
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    if parts:
        return " and ".join(parts)
    return "as declared" if any(allowed_changes(reached)) else "the same"


def faults(reached: Reached, most: int = _MOST_NAMED) -> str:
    """Say what the new side does that it must not."""
    parts = _listed(
        most,
        ("closes {}", reached.closed),
        ("opens {}", reached.opened),
        ("still lets through {}, against --expect-closed", reached.not_closed),
        ("does not let through {}, against --expect-open", reached.not_opened),
    )
    return f"the new side {'; it '.join(parts)}"


def allowed_changes(reached: Reached, most: int = _MOST_NAMED) -> Iterator[str]:
    """Yield each list of changes that is no failure."""
    return _listed(
        most,
        ("closed as declared: {}", reached.closed_as_declared),
        ("opened as declared: {}", reached.opened_as_declared),
        ("closed, and not in --dport: {}", reached.closed_beside_dport),
    )


def advice(reached: Reached) -> str:
    """Say how to declare the changes, if they are meant."""
    declared = (("closed", reached.closed), ("open", reached.opened))
    options = [f"--expect-{state}={','.join(names)}" for state, names in declared if names]
    if any(len(option) > _LONGEST_OPTION for option in options):
        return (
            "If that is meant, name what must stay open with --dport, such as tcp/443,udp/53, "
            "or give the report's names to --expect-closed and --expect-open."
        )
    return f"If that is meant, add {' '.join(options)}" if options else ""


def differences(reached: Reached) -> str:
    """List all that one candidate of a ranking closes and opens, beside another."""
    closed = (*reached.closed, *reached.closed_as_declared, *reached.closed_beside_dport)
    opened = (*reached.opened, *reached.opened_as_declared)
    return "; it ".join(_listed(_MOST_NAMED, ("closes {}", closed), ("opens {}", opened)))


def statements(fabric: str, reached: Reached) -> Iterator[str]:
    """Yield all that was tried and found, with every name."""
    new, old = reached.open_on_new, reached.open_on_old
    yield (
        f"Of {counted(reached.tried, 'attempt')} along the paths of {fabric}, "
        f"{new:,} got through on the new side, and {old:,} on the old."
    )
    if not reached.holds:
        yield f"On {fabric}, {faults(reached, reached.tried)}."
    yield from (f"On {fabric}, {listed}." for listed in allowed_changes(reached, reached.tried))
    if reached.ports_not_tried:
        yield f"The rules name {reached.ports_not_tried:,} further ports, which were not tried."


def _listed(most: int, *lists: tuple[str, Sequence[str]]) -> Iterator[str]:
    return (words.format(some(names, most)) for words, names in lists if names)
