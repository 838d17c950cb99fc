"""What a typed `ovs-ofctl dump-flows` asks for, and whether its output can be all of that."""

import re
from dataclasses import dataclass

ADVISED = "ovs-ofctl -O OpenFlow13,OpenFlow15"
"""Without -O it speaks OpenFlow 1.0, which leaves a rule's meter out. A bridge may allow only one
of these two versions."""

_OPTION = re.compile(r"(?<!\S)(-[OFt] ?\S+|--(protocols|timeout) \S+|-\S+|\d>\s?\S+)")
_TABLE = re.compile(r"table[=:](\d+|\$\S+)")
_HEADERS = r"(NXST|OFPST)\w*"
_HARMLESS_PIPE = re.compile(
    r"(sudo )?(tee|sort|less|more)( .*)?|cat"
    rf"|e?grep( -[vE]+)* -E?vE?( -E)? \W?\^?{_HEADERS}(\\?\|{_HEADERS})?\W?"
)
_CUT = re.compile(r"cut(?=.* -d ?['\"]?,['\"]?(?: |$)).* -f ?((?:\d+(?:-\d+)?,)*)(\d+)-(?: .*)?")
# Between commas, each rule starts with its cookie, duration, table, n_packets and n_bytes.
_FIELD_OF_THE_TABLE, _FIRST_OTHER_FIELD = 3, 6


@dataclass(frozen=True)
class DumpCommand:
    kind: str
    """What follows `dump-`."""
    target: str
    version: int
    """The newest OpenFlow that it allows, such as 13."""
    is_redirected: bool
    hides_errors: bool
    is_by_table: bool
    table: int | None
    """This is the table that was asked for, or None if no number names one."""
    may_lose_flows: bool


def dump_command(typed: str) -> DumpCommand | None:
    """Return None for a command that dumps nothing."""
    first = re.split(r";|&&|\|\||\s#", typed)[0]
    called, *pipes = re.split(r"(?<!\\)\|(?!NXST|OFPST)", first)
    without_errors = re.sub(r"\s2>\s?\S+", "", called)
    _, verb, arguments = without_errors.partition(">")[0].partition(" dump-")
    words = [word.strip("'\"") for word in _OPTION.sub("", arguments).split()]
    if not (verb and words):
        return None
    kind, target, *filters = filter(None, words) if any(words[1:]) else (words[0], "")
    table = _TABLE.fullmatch(filters[0]) if len(filters) == 1 else None
    has_statistics = "--no-stat" not in called
    keeps_all = all(_keeps_every_flow(pipe.strip(), has_statistics) for pipe in pipes)
    return DumpCommand(
        kind,
        target,
        version=max(map(int, re.findall(r"(?i)OpenFlow(1\d)", called)), default=10),
        is_redirected=bool(re.search(r"(?<!2)>", first)),
        hides_errors=bool(re.search(r"2>(?!&1)", called)),
        is_by_table=bool(table),
        table=int(table[1]) if table and table[1].isdigit() else None,
        may_lose_flows=bool(filters and not table) or not keeps_all,
    )


def _keeps_every_flow(pipe: str, has_statistics: bool) -> bool:
    if cut := _CUT.fullmatch(pipe):
        spans = [span.split("-") for span in cut[1].split(",") if span]
        rest = int(cut[2])
        keeps_the_table = rest <= _FIELD_OF_THE_TABLE or any(
            int(span[0]) <= _FIELD_OF_THE_TABLE <= int(span[-1]) for span in spans
        )
        return has_statistics and keeps_the_table and rest <= _FIRST_OTHER_FIELD
    return bool(_HARMLESS_PIPE.fullmatch(pipe))
