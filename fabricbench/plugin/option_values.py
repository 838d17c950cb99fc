"""Read option values as people type them, or refuse them in one line."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import pytest

from fabricbench.errors import BadInput, Refusal
from fabricbench.model.secrets import redacted_label, redacted_prose

Choice = TypeVar("Choice", bound=str)

_RANGE_MARK = re.compile(r"\s*(?:\.\.\.?|[-\u2010-\u2015\u2212\u2026])\s*")  # dots, or any dash
_SEPARATOR = re.compile(r"[,;\s]+")
_QUANTITY = re.compile(r"\s*([0-9]*[.,]?[0-9]+)\s*(\D*?)\s*")
_SPACE_WITHIN_AN_ENTRY = re.compile(r"\s+(?=:)|(?<=:)\s+|(?<=\d)\s+(?=[^\W\d])")
_LABEL_KEY = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_LONGEST_LABEL = 500

# Each of these tables gives the size of every way to write a unit.
_WAYS_TO_WRITE_BITS = (
    "",
    "b",
    "bps",
    "b/s",
    "bit",
    "bits",
    "bit/s",
    "bits/s",
    "bit/sec",
    "bits/sec",
)
_GIGABITS = {
    prefix + bits: Fraction(1, per_gigabit)
    for prefix, per_gigabit in (("k", 10**6), ("m", 10**3), ("g", 1))
    for bits in _WAYS_TO_WRITE_BITS
}
_MILLISECONDS: dict[str, Fraction | int] = {
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s"), Fraction(1, 1000)),
    **dict.fromkeys(("ms", "msec"), 1),
    "s": 1000,
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}


@contextmanager
def bad_input_is_usage() -> Iterator[None]:
    """Turn a refusal into pytest's usage error, which is one line and exit status 4."""
    try:
        yield
    except Refusal as error:
        raise pytest.UsageError(" ".join(str(error).splitlines())) from None


def items(text: str) -> list[str]:
    """Split a list at its commas, semicolons and spaces."""
    return [item for item in _SEPARATOR.split(text) if item]


@contextmanager
def _reading(option: str, text: str, advice: str) -> Iterator[None]:
    """Turn a ValueError into a refusal that quotes the option and says what to write."""
    try:
        yield
    except ValueError as cause:
        raise BadInput(f"{option}={text!r}: {cause}; write {advice}") from None


def _entries(text: str) -> list[str]:
    """Split a list of quantities. A space before a unit, or within a range, splits nothing."""
    with_plain_ranges = _RANGE_MARK.sub("-", text)
    entries = items(_SPACE_WITHIN_AN_ENTRY.sub("", with_plain_ranges))
    if not entries:
        raise ValueError("it is empty")
    return entries


def _quantity(text: str, units: Mapping[str, Fraction | int]) -> Fraction:
    """Read a number with one of these units. The result is exact, so a range reaches its end."""
    written = _QUANTITY.fullmatch(text)
    if not written:
        raise ValueError(f"{text!r} is not a number from 0")
    number, unit = written.groups()
    if re.fullmatch(r"[1-9][0-9]*,[0-9]{3}", number):
        raise ValueError("that comma may mark thousands or decimals")
    if unit.casefold() not in units:
        raise ValueError(f"{unit!r} is no unit here" if unit else f"it needs a unit after {number}")
    return Fraction(number.replace(",", ".")) * units[unit.casefold()]


def _count(text: str, most: int) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    if not 1 <= float(text) <= most:
        raise ValueError(f"{text} is out of range")
    return int(text)


def _rate(text: str) -> Fraction:
    """Read a rate such as `100M`, in Gbit/s."""
    if "B" in text:
        raise ValueError("B means bytes, and rates are in bits")
    rate = _quantity(text, _GIGABITS)
    if not 100 * _GIGABITS["k"] <= rate <= 1000:
        raise ValueError(f"{text} is not between 100K and 1000G")
    return rate


def read_count(option: str, text: str, most: int) -> int:
    """Read one whole number from 1 to `most`."""
    with _reading(option, text, f"one whole number from 1 to {most}"):
        return _count(text, most)


def read_counts(option: str, text: str, most: int) -> list[int]:
    """Read numbers and ranges from 1 to `most`, such as `1-3,9`, in rising order."""
    counts: set[int] = set()
    with _reading(option, text, f"numbers from 1 to {most} as 3 or 1-3,9"):
        for entry in _entries(text):
            ends = [_count(end, most) for end in entry.split("-", 1)]
            if ends[0] > ends[-1]:
                raise ValueError(f"{entry} runs backwards")
            counts.update(range(ends[0], ends[-1] + 1))
    return sorted(counts)


def read_rates(option: str, text: str, most: int) -> list[float]:
    """Read rates such as `100M,1G` or `0.5G-6G:0.5G`, and return them in Gbit/s, rising."""
    rates: set[Fraction] = set()
    with _reading(option, text, "rates as 100M,1G or 0.5G-6G:0.5G"):
        for entry in _entries(text):
            match re.split("([-:])", entry):
                case [_]:
                    first = last = step = _rate(entry)
                case [start, "-", end, ":", stride]:
                    first, last, step = map(_rate, (start, end, stride))
                case _:
                    raise ValueError(f"{entry!r} is not FIRST-LAST:STEP")
            if first > last:
                raise ValueError(f"{entry} runs backwards")
            steps = min(most, (last - first) // step)  # any more are refused anyway
            rates.update(first + index * step for index in range(steps + 1))
            if len(rates) > most:
                raise ValueError(f"that is more than {most} points")
    return sorted(map(float, rates))


def read_delays(option: str, text: str, most_ms: int) -> list[float]:
    """Read times such as `0,500us,20ms`, and return them in milliseconds, rising."""
    with _reading(option, text, "times as 20ms, 0.5ms or 0ms,5ms"):
        if re.search(r"[0-9],[0-9](?![0-9])", text):
            raise ValueError("that comma may mark decimals")
        delays = {
            0 if entry == "0" else _quantity(entry, _MILLISECONDS) for entry in _entries(text)
        }
        if max(delays) > most_ms:
            raise ValueError(f"the longest is {most_ms}ms")
    return sorted(map(float, delays))


def read_duration(option: str, text: str, most_hours: int) -> float:
    """Read a time such as `10m`, and return it in seconds."""
    with _reading(option, text, "a time such as 90s, 10m or 1h"):
        seconds = _quantity(text, _SECONDS)
        if not 1 <= seconds <= most_hours * 3600:
            raise ValueError(f"it is not from 1 second to {most_hours} hours")
    return float(seconds)


def read_fraction(option: str, text: str, what: str = "a slowdown") -> float:
    """Read `5%`, `5 %` or `0.05`, which are the same. A bare `5` is unclear, and is refused."""
    with _reading(option, text, f"{what} as 5% or 0.05"):
        fraction = _quantity(text, {"": 1, "%": Fraction(1, 100)})
        if fraction >= 1 and "%" not in text:
            raise BadInput(f"{option}={text!r}: if that is a percentage, write {text.strip()}%")
        if not 0 < fraction < 1:
            raise ValueError("it is not above 0 and below 100%")
    return float(fraction)


def read_choices(option: str, text: str, choices: Sequence[Choice]) -> list[Choice]:
    """Read a list of some of the choices, or `all`, and return them in their own order."""
    wanted = set(items(text.lower()))
    if "all" in wanted and wanted <= {"all", *choices}:
        return list(choices)
    if not wanted or not wanted <= set(choices):
        raise BadInput(f"{option}={text!r}: write one or more of {','.join(choices)}")
    return [choice for choice in choices if choice in wanted]


def read_choice(option: str, text: str, choices: Sequence[Choice]) -> Choice:
    """Read exactly one of the choices, in either case."""
    for choice in choices:
        if choice == text.strip().lower():
            return choice
    raise BadInput(f"{option}={text!r}: write one of {', '.join(choices)}")


def read_labels(option: str, texts: Sequence[str]) -> dict[str, str]:
    """Read each KEY=VALUE, and hide any secret in it."""
    labels: dict[str, str] = {}
    exported_keys = set()  # an export writes "." and "-" as "_"
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and _LABEL_KEY.fullmatch(key)):
            shown = f"{key}={redacted_label(key, value)}" if equals else redacted_prose(text)
            raise BadInput(f"{option}={shown[:80]!r}: write KEY=VALUE, such as commit=3f2a1c")
        if not value or len(value) > _LONGEST_LABEL or not value.isprintable():
            raise BadInput(f"{option} {key}: write one line of 1 to {_LONGEST_LABEL} characters")
        exported_key = re.sub("[.-]", "_", key)
        if exported_key in exported_keys:
            raise BadInput(f"{option} names {key} twice")
        exported_keys.add(exported_key)
        labels[key] = redacted_label(key, value)
    return labels


def read_path(option: str, text: str) -> Path:
    """Return an absolute path, with `~` expanded, which the shell leaves alone after `=`."""
    if not text.strip():
        raise BadInput(f"{option} is empty: it takes a path")
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (pathlib's raises on ~nobody)
    try:
        path.exists()
    except OSError as error:  # too long, or in a folder that is closed to us
        raise BadInput(f"{option}: {str(path)[:100]}: {error.strerror}") from None
    return path


def read_new_file(option: str, text: str) -> Path:
    """Return the path of a file that does not exist yet, in a folder that does."""
    path = read_path(option, text)
    if os.path.lexists(path):
        raise BadInput(f"{option}: {path} exists; name a new file")
    if not path.parent.is_dir():
        raise BadInput(f"{option}: there is no folder {path.parent}")
    return path


def read_script(option: str, text: str) -> Path:
    """Return the path of a script or program that the kernel will be able to start."""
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
