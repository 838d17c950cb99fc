"""Plain text for numbers and lists. Any layer may use it, for example in an error's message."""

import math
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    """Return three significant digits, without an exponent for any likely figure."""
    if not 1e-6 < abs(value) < 1e12:
        return f"{value:.3g}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:.{decimals}f}"


def with_unit(value: float, unit: str) -> str:
    """Return a number and its unit, such as `9.80 Gbit/s`. The unit may be empty."""
    return f"{number(value)} {unit}".rstrip()


def percent(share: float, is_fine: bool = False) -> str:
    """Return a share as a percentage, with tenths if it is small, nearly all, or `is_fine`."""
    has_tenths = is_fine or share < 0.1 or 0.99 < share < 1
    decimals = 1 if has_tenths else 0
    return f"{100 * share:,.{decimals}f}".removesuffix(".0") + "%"


def duration(seconds: float) -> str:
    """Return a time in the largest unit of which it is at least two: `45 s`, `3.5 min`, `8 h`."""
    for unit, unit_seconds in (("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.3g} {unit}"
    digits = 3 if seconds >= 99.5 else 2  # two would give 1e+02
    return f"{seconds:.{digits}g} s"


def amount(count: float, item: str) -> str:
    """Return an amount of traffic: `2.50 GB` for bytes, or such as `40,000 connections`."""
    if item == "byte":
        return f"{number(count / 1e9)} GB"
    return f"{count:,.0f} {item}s"


def counted(count: int, thing: str) -> str:
    """Return a count with its noun, such as `1 test` or `2 tests`."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def capitalized(text: str) -> str:
    """Return the text with a capital first letter. Unlike `str.capitalize`, keep the rest."""
    return text[:1].upper() + text[1:]


def some(texts: Sequence[str], most: int, separator: str = ", ", of: int = 0) -> str:
    """Join the first `most` texts and count the rest, as in `a, b, and 3 more`.

    If `texts` is only the start of a longer list, `of` is that list's length.
    """
    total = max(of, len(texts))
    parts = list(texts[:most])
    if total > most:
        parts.append(f"and {total - most:,} more")
    return separator.join(parts)


def ranges(numbers: Iterable[int]) -> str:
    """Join whole numbers in order, with consecutive ones as a range: `0, 8-33, 37`."""
    runs: list[list[int]] = []
    for value in sorted(numbers):
        if runs and value == runs[-1][-1] + 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def one_line(text: str) -> str:
    """Return text from outside on one line, with control characters as spaces."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())
