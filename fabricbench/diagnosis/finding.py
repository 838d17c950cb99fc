"""One thing that was observed to differ between the sides."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    text: str
    weight: float
    """How likely it is to be the cause, or to lead there. Only the order of weights counts."""
    topic: str = ""


def some(texts: Sequence[str], most: int, separator: str = ", ", of: int = 0) -> str:
    """`texts` may be just the first `of` many."""
    count = max(of, len(texts))
    more = [f"and {count - most:,} more"] if count > most else []
    return separator.join([*texts[:most], *more])


def one_line(text: str) -> str:
    """Names and comments may hold anything."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
