"""One thing that was observed to differ between the sides."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    text: str
    weight: float
    """How likely it is to be the cause, or to lead there. Only the order of weights counts."""
    topic: str = ""


def one_line(text: str) -> str:
    """Names and comments may hold anything."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
