"""Put one mistake into sound input. A daemon's ways of refusing are where it most often leaks."""

import re
from collections.abc import Iterator
from itertools import product
from random import Random

_TOKEN = re.compile(r"[\w.:+-]+")
_WRONG_WORDS = ("", "x", "0", "-1", "4294967296")
_NUMBER = re.compile(r"(?<![\w.])(0x[\da-f]+|\d+)(?![\w.])")
_EXTREMES = ("0", "1", "255", "4095", "65535", "4294967295")
_ETHERNET_HEADER = 14
_WRONG_VALUES: tuple[object, ...] = (None, -1, 0.5, "x", [], {}, ["set", []], ["map", [[1]]])


def garbled(text: str, random: Random) -> str:
    """Return the text with a word replaced, or with its end cut off or repeated."""
    tokens = list(_TOKEN.finditer(text))
    if not tokens:
        return "x"
    start, end = random.choice(tokens).span()
    replaced = [text[:start] + word + text[end:] for word in _WRONG_WORDS]
    return random.choice([*replaced, text[:end] + "x", text[:start], f"{text},{text[start:]}"])


def garbled_frame(frame: str, random: Random) -> str:
    """Garble what follows the Ethernet header of a frame in hexadecimal."""
    return garbled_bytes(bytes.fromhex(frame), random, first=_ETHERNET_HEADER).hex()


def garbled_bytes(whole: bytes, random: Random, first: int) -> bytes:
    """Change one byte from that place on, or cut off or repeat the end."""
    at = random.randrange(first, len(whole))
    byte = random.choice([0, 1, 255, whole[at] ^ 1, whole[at] ^ 1 << random.randrange(8)])
    changed = whole[:at] + bytes([byte]) + whole[at + 1 :]
    return random.choices([changed, whole[:at], whole + whole[at:]], weights=[4, 1, 1])[0]


def with_extremes(text: str) -> Iterator[str]:
    """Yield the text with each of its numbers in turn at each limit that a field may have."""
    for number, extreme in product(_NUMBER.finditer(text), _EXTREMES):
        yield text[: number.start()] + extreme + text[number.end() :]


def garbled_json(value: object, random: Random) -> object:
    """Return the value with one member, at any depth, replaced, left out or added."""
    if isinstance(value, dict) and value and random.random() < 0.9:
        key = random.choice(list(value))
        deeper = value | {key: garbled_json(value[key], random)}
        without = {name: member for name, member in value.items() if name != key}
        return random.choices([deeper, without, value | {"x": 1}], weights=[8, 1, 1])[0]
    if isinstance(value, list) and value and random.random() < 0.8:
        at = random.randrange(len(value))
        inner = [garbled_json(value[at], random)]
        (middle,) = random.choices([inner, [], 2 * [value[at]]], weights=[8, 1, 1])
        return [*value[:at], *middle, *value[at + 1 :]]
    return random.choice(_WRONG_VALUES)
