"""Give the `ovs` bindings Python's own JSON parser and poll."""

import json
import re
import select

import ovs.json
import ovs.poller

_DECODER = json.JSONDecoder()
_MAY_END = re.compile(r"\}\s*(\{|$)")


class _Parser:
    """The part of ovs.json.Parser that the bindings use. Theirs took half of a build's time."""

    def __init__(self, **_: object) -> None:
        self._text = ""
        self._values: list[object] = []

    def feed(self, text: str) -> int:
        """Returns how much of `text` belongs to the value."""
        before, self._text = len(self._text), self._text + text
        if not _MAY_END.search(self._text, max(0, before - 1)):
            return len(text)  # or a long message would be read again for each part of it
        try:
            value, end = _DECODER.raw_decode(self._text, len(self._text) - len(self._text.lstrip()))
        except ValueError:  # there is more to come
            return len(text)
        self._values.append(value)
        return end - before

    def is_done(self) -> bool:
        return bool(self._values)

    def finish(self) -> object:
        return self._values[0] if self._values else "the JSON is incomplete"


def adapt() -> None:
    ovs.poller.SelectPoll = select.poll  # theirs fails on a descriptor above 1023
    if ovs.json.PARSER == ovs.json.PARSER_PY:  # built against libopenvswitch, theirs is in C
        ovs.json.Parser = _Parser
