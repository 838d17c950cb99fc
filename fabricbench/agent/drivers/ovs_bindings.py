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
        self._parts = [""]
        self._values: list[object] = []

    def feed(self, text: str) -> int:
        """Returns how much of `text` belongs to the value."""
        self._parts.append(text)
        if not _MAY_END.search(self._parts[-2][-1:] + text):
            return len(text)  # or a long message would be read again for each part of it
        whole = "".join(self._parts)
        try:
            value, end = _DECODER.raw_decode(whole, len(whole) - len(whole.lstrip()))
        except ValueError:  # there is more to come
            return len(text)
        self._values.append(value)
        return end - (len(whole) - len(text))

    def is_done(self) -> bool:
        return bool(self._values)

    def finish(self) -> object:
        return self._values[0] if self._values else "the JSON is incomplete"


def adapt() -> None:
    ovs.poller.SelectPoll = select.poll  # theirs fails on a descriptor above 1023
    if ovs.json.PARSER == ovs.json.PARSER_PY:  # built against libopenvswitch, theirs is in C
        ovs.json.Parser = _Parser
