"""Work out what a typed `ovs-ofctl dump-flows` asks for, and whether its pipes lose flows."""

import re
from dataclasses import dataclass

ADVISED = "ovs-ofctl -O OpenFlow13,OpenFlow15"
"""Messages advise this command, since OpenFlow 1.0, the default, leaves a rule's meter out.

It names two versions because a bridge may allow only one of them.
"""

_OPTION = re.compile(r"(?<!\S)(-[OFt] ?\S+|--(protocols|timeout) \S+|-\S+|\d>\s?\S+)")
_TABLE = re.compile(r"table[=:](\d+|\$\S+)")
_HEADERS = r"(NXST|OFPST)\w*"
_HARMLESS_PIPE = re.compile(
    r"(sudo )?(tee|sort|less|more)( .*)?|cat"
    rf"|e?grep( -[vE]+)* -E?vE?( -E)? \W?\^?{_HEADERS}(\\?\|{_HEADERS})?\W?"
)
_CUT = re.compile(r"cut(?=.* -d ?['\"]?,['\"]?(?: |$)).* -f ?((?:\d+(?:-\d+)?,)*)(\d+)-(?: .*)?")
# Between commas, each rule starts with its cookie, duration, table, n_packets and n_bytes.
_FIELD_OF_THE_TABLE = 3
_FIRST_FIELD_OF_THE_MATCH = 6


@dataclass(frozen=True)
class DumpCommand:
    """This is what a command line says about the dump that follows it."""

    kind: str
    """This is the word after `dump-`, such as `flows`."""
    target: str
    version: int
    """This is the newest OpenFlow that the command allows, such as 13."""
    is_redirected: bool
    hides_errors: bool
    is_by_table: bool
    table: int | None
    """This is the table that was asked for, or None if no number names one."""
    may_lose_flows: bool


def dump_command(typed: str) -> DumpCommand | None:
    """Parse a shell's command line, or return None if it dumps nothing."""
    pipeline = re.split(r";|&&|\|\||\s#", typed)[0]
    call, *pipes = re.split(r"(?<!\\)\|(?!NXST|OFPST)", pipeline)
    without_errors = re.sub(r"\s2>\s?\S+", "", call)
    _, verb, arguments = without_errors.partition(">")[0].partition(" dump-")
    words = [word.strip("'\"") for word in _OPTION.sub("", arguments).split()]
    if not (verb and words):
        return None
    if any(words[1:]):
        kind, target, *filters = filter(None, words)
    else:
        kind, target, filters = words[0], "", []
    table = _TABLE.fullmatch(filters[0]) if len(filters) == 1 else None
    has_statistics = "--no-stat" not in call
    keeps_all = all(_keeps_every_flow(pipe.strip(), has_statistics) for pipe in pipes)
    return DumpCommand(
        kind,
        target,
        version=max(map(int, re.findall(r"(?i)OpenFlow(1\d)", call)), default=10),
        is_redirected=bool(re.search(r"(?<!2)>", pipeline)),
        hides_errors=bool(re.search(r"2>(?!&1)", call)),
        is_by_table=bool(table),
        table=int(table[1]) if table and table[1].isdigit() else None,
        may_lose_flows=bool(filters and not table) or not keeps_all,
    )


def _keeps_every_flow(pipe: str, has_statistics: bool) -> bool:
    """Tell whether a command in a pipe passes on every flow, with its table and its whole rule."""
    cut = _CUT.fullmatch(pipe)
    if not cut:
        return bool(_HARMLESS_PIPE.fullmatch(pipe))
    # In `cut -d, -f1,3-4,6-`, the spans are 1 and 3-4, and the rest starts at field 6.
    spans = [span.split("-") for span in cut[1].split(",") if span]
    start_of_rest = int(cut[2])
    keeps_the_table = start_of_rest <= _FIELD_OF_THE_TABLE or any(
        int(span[0]) <= _FIELD_OF_THE_TABLE <= int(span[-1]) for span in spans
    )
    return has_statistics and keeps_the_table and start_of_rest <= _FIRST_FIELD_OF_THE_MATCH
