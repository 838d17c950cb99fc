"""Give the `ovs` bindings Python's own JSON parser and poll."""

import json
import re
import select

import ovs.json
import ovs.poller

_DECODER = json.JSONDecoder()
# A message can end only at a brace that is followed by nothing, or by the next message.
_MAY_END = re.compile(r"\}\s*(\{|$)")


class _Parser:
    """A stand-in for the part of ovs.json.Parser that the bindings use.

    The original is pure Python, and would take half of a build's time.
    """

    def __init__(self, **_: object) -> None:
        self._parts = [""]
        self._values: list[object] = []

    def feed(self, text: str) -> int:
        """Take the next part of the stream, and return how much of it belongs to this message."""
        previous_character = self._parts[-1][-1:]
        self._parts.append(text)
        if not _MAY_END.search(previous_character + text):
            return len(text)  # Trying to decode now would read a long message once for each part.
        whole = "".join(self._parts)
        leading_space = len(whole) - len(whole.lstrip())
        try:
            value, end = _DECODER.raw_decode(whole, leading_space)
        except ValueError:  # There is more to come.
            return len(text)
        self._values.append(value)
        fed_before = len(whole) - len(text)
        return end - fed_before

    def is_done(self) -> bool:
        return bool(self._values)

    def finish(self) -> object:
        """Return the message. The bindings take a string in its place as an error."""
        return self._values[0] if self._values else "the JSON is incomplete"


def adapt() -> None:
    """Replace the bindings' poll, and their parser unless it is the quick one in C."""
    ovs.poller.SelectPoll = select.poll  # The original fails on a descriptor above 1023.
    if ovs.json.PARSER == ovs.json.PARSER_PY:
        ovs.json.Parser = _Parser
