"""Read option values as people type them, or refuse them in one line."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import pytest

from fabricbench.errors import BadInput

Choice = TypeVar("Choice", bound=str)

_RANGE_MARK = re.compile(r"\s*(?:\.\.\.?|[-\u2010-\u2015\u2212\u2026])\s*")  # dots, or any dash
_SEPARATOR = re.compile(r"[,;\s]+")
_RATE_UNIT = re.compile(r"\s*([kKmMgG])(?:bits?(?:/s(?:ec)?)?|bps|b/s|b)?")
_GIGABITS = {"K": Decimal("1e-6"), "M": Decimal("1e-3"), "G": Decimal(1)}
_SLOWEST, _FASTEST = Decimal("1e-4"), Decimal(1000)
_MILLISECONDS = {"s": 1000, "ms": 1, "msec": 1, "us": 0.001, "\u00b5s": 0.001, "\u03bcs": 0.001}
_LONGEST_LABEL = 500
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}


@contextmanager
def bad_input_is_usage() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise pytest.UsageError(" ".join(str(error).splitlines())) from None


def items(text: str) -> list[str]:
    return [item for item in _SEPARATOR.split(text) if item]


def read_counts(option: str, text: str, most: int) -> list[int]:
    """Numbers and ranges from 1 to `most`, such as `1-3,9`, in rising order."""

    def refuse(cause: str) -> BadInput:
        return BadInput(f"{option}={text!r}: {cause}; write numbers from 1 to {most} as 3 or 1-3,9")

    counts: set[int] = set()
    for item in items(_RANGE_MARK.sub("-", text)):
        bounds = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", item)
        if not bounds:
            raise refuse(f"{item!r} is not a number or a range")
        first, last = int(bounds[1]), int(bounds[2] or bounds[1])
        if first > last:
            raise refuse(f"{item} runs backwards")
        if first < 1 or last > most:
            raise refuse(f"{item} is out of range")
        counts.update(range(first, last + 1))
    if not counts:
        raise refuse("it is empty")
    return sorted(counts)


def read_count(option: str, text: str, most: int) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text) or not 1 <= int(text) <= most:
        raise BadInput(f"{option}={text!r}: write one whole number from 1 to {most}")
    return int(text)


def read_rates(option: str, text: str, most: int) -> list[float]:
    """Rates such as `100M,1G` and ranges such as `0.5G-6G:0.5G`, in Gbit/s and rising order."""

    def refuse(cause: str) -> BadInput:
        return BadInput(f"{option}={text!r}: {cause}; write rates as 100M,1G or 0.5G-6G:0.5G")

    def rate(written: str) -> Decimal:
        parts = re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9})([kKmMgG])", written)
        if not parts:
            raise refuse(f"{written!r} is not a number with K, M or G")
        value = Decimal(parts[1]) * _GIGABITS[parts[2].upper()]
        if not _SLOWEST <= value <= _FASTEST:
            raise refuse(f"{written} is not between 100K and 1000G")
        return value

    rates: set[Decimal] = set()
    tidy = _RATE_UNIT.sub(r"\1", re.sub(r"\s*:\s*", ":", _RANGE_MARK.sub("-", text)))
    for item in items(tidy):
        if "-" not in item and ":" not in item:
            rates.add(rate(item))
        elif grid := re.fullmatch(r"([^-:]+)-([^-:]+):([^-:]+)", item):
            first, last, step = map(rate, grid.groups())
            if first > last:
                raise refuse(f"{item} runs backwards")
            rates.update(first + n * step for n in range(min(most, int((last - first) / step)) + 1))
        else:
            raise refuse(f"{item!r} is not FIRST-LAST:STEP")
        if len(rates) > most:
            raise refuse(f"that is more than {most} points")
    if not rates:
        raise refuse("it is empty")
    return sorted(map(float, rates))


def read_choices(option: str, text: str, choices: Sequence[Choice]) -> list[Choice]:
    """Some of `choices`, or `all`, in the order of `choices`."""
    wanted = set(items(text.lower()))
    if wanted == {"all"}:
        return list(choices)
    if not wanted or not wanted <= set(choices):
        raise BadInput(f"{option}={text!r}: write one or more of {','.join(choices)}")
    return [choice for choice in choices if choice in wanted]


def read_choice(option: str, text: str, choices: Sequence[Choice]) -> Choice:
    for choice in choices:
        if choice == text.strip().lower():
            return choice
    raise BadInput(f"{option}={text!r}: write one of {', '.join(choices)}")


def read_fraction(option: str, text: str, what: str = "a slowdown") -> float:
    """`5%`, `5 %` and `0.05` are the same. A bare `5` might be either, so it is refused."""
    written = re.fullmatch(r"\s*([0-9]*[.,]?[0-9]+)\s*(%?)\s*", text)
    if written:
        value = float(written[1].replace(",", "."))
        if value >= 1 and not written[2]:
            raise BadInput(f"{option}={text!r}: if that is a percentage, write {written[1]}%")
        fraction = value / 100 if written[2] else value
        if 0 < fraction < 1:
            return fraction
    raise BadInput(f"{option}={text!r}: write {what} above 0 and below 100%, as 5% or 0.05")


def read_duration(option: str, text: str, most_hours: int) -> float:
    """In seconds. A bare number might be of any unit, so it is refused."""
    written = re.fullmatch(r"\s*([0-9]{0,9}[.,]?[0-9]{1,9})\s*([a-z]*)\s*", text.lower())
    if not written or written[2] not in _SECONDS:
        cause = "it needs a unit; " if written and not written[2] else ""
        raise BadInput(f"{option}={text!r}: {cause}write a time such as 90s, 10m or 1h")
    if re.fullmatch(r"[0-9]+,[0-9]{3}", written[1]):
        raise BadInput(f"{option}={text!r}: that comma may mark thousands or decimals")
    seconds = float(written[1].replace(",", ".")) * _SECONDS[written[2]]
    if not 1 <= seconds <= most_hours * 3600:
        raise BadInput(f"{option}={text!r}: write a time from 1 second to {most_hours} hours")
    return seconds


def read_delays(option: str, text: str, most_ms: int) -> list[float]:
    """Times such as `0,500us,20ms`, in milliseconds and rising order."""
    delays = set()
    for item in items(re.sub(r"(?<=[0-9])\s+(?=[^\W\d])", "", text.lower())) or [""]:
        written = re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9})([^\W\d]*)", item)
        if not written or not (written[2] in _MILLISECONDS or float(written[1]) == 0):
            raise BadInput(f"{option}={text!r}: write times with their unit, as 20ms or 0,0.5ms")
        delays.add(float(written[1]) * _MILLISECONDS.get(written[2], 0))
    if re.search(r"[0-9],[0-9](?![0-9])", text):
        raise BadInput(f"{option}={text!r}: that comma may mark decimals; write 0.5ms or 0ms,5ms")
    if max(delays) > most_ms:
        raise BadInput(f"{option}={text!r}: the longest is {most_ms}ms")
    return sorted(delays)


def read_labels(option: str, texts: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts:
        key, equals, value = (each.strip() for each in text.partition("="))
        if not (equals and re.fullmatch(r"[A-Za-z][\w.-]{0,63}", key, re.ASCII)):
            raise BadInput(f"{option}={text[:80]!r}: write KEY=VALUE, such as commit=3f2a1c")
        if not value or len(value) > _LONGEST_LABEL or not value.isprintable():
            raise BadInput(f"{option} {key}: write one line of 1 to {_LONGEST_LABEL} characters")
        if re.sub("[.-]", "_", key) in (re.sub("[.-]", "_", each) for each in labels):
            raise BadInput(f"{option} names {key} twice")
        labels[key] = value
    return labels


def read_path(option: str, text: str) -> Path:
    """The shell leaves `~` alone after `=`, so it is expanded here."""
    if not text.strip():
        raise BadInput(f"{option} is empty: it takes a path")
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (pathlib's raises on ~nobody)
    try:
        path.exists()
    except OSError as error:  # too long, or in a folder that is closed to us
        raise BadInput(f"{option}: {str(path)[:100]}: {error.strerror}") from None
    return path


def read_new_file(option: str, text: str) -> Path:
    path = read_path(option, text)
    if path.exists():
        raise BadInput(f"{option}: {path} exists; name a new file")
    if not path.parent.is_dir():
        raise BadInput(f"{option}: there is no folder {path.parent}")
    return path


def read_script(option: str, text: str) -> Path:
    path = read_path(option, text)
    if not path.is_file():
        raise BadInput(f"{option}: {path} {'is a folder' if path.is_dir() else 'does not exist'}")
    if not os.access(path, os.X_OK):
        raise BadInput(f"{option}: {path} is not executable; run chmod +x on it")
    with path.open("rb") as script:
        first_line = script.readline(256)
    if not first_line.startswith((b"#!", b"\x7fELF")):
        raise BadInput(
            f"{option}: {path} must begin with a line such as #!/bin/sh, "
            "with no byte-order mark or blank before it"
        )
    if first_line.startswith(b"#!") and b"\r" in first_line:
        raise BadInput(f"{option}: {path} has Windows line ends (CRLF); save it with LF")
    return path
