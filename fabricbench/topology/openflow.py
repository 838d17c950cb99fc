"""What the text of an OpenFlow rule says of ports and tables, in the syntax of ovs-ofctl(8)."""

import json
import re
from collections.abc import Iterator

LONGEST_PORT_NAME = 15
"""OpenFlow cuts a longer one."""

_NAME = r'"(?:[^"\\\n]|\\.)*"|[\w.-]+(?![\w.\[-])'
PORTS = re.compile(
    r"(\b(?:in_port(?:_oxm)?[=:]|output[:=]|output\(port=|resubmit[:(]|enqueue[:(]|watch_port[:=]"
    rf"|actset_output=|sampling_port=|set_field:(?=(?:{_NAME})->in_port)"
    r"|(?P<several>members:|slaves:))"
    r"|(?:\bactions?=|,) ?(?=\d+ *(?:,|$))(?![^()\n]*\)))"  # a bare number is an output
    rf"(?P<ports>(?:{_NAME})(?(several)(?:,(?:{_NAME}))*))",
    re.MULTILINE,
)
"""Where a rule refers to ports. The group `ports` has them, for `each_port`."""
TLV_ROW = re.compile(r"\b(0x[0-9a-f]+|0)\s+(0x[0-9a-f]+|0)\s+(\d+)\s+(tun_metadata\d+)")
_NO_PORT = re.compile(
    r"local|normal|flood|all|controller|in_port|table|any|none|unset|x*reg\d+|(nxm|oxm)_\w+|0"
    r"|655[23]\d|42949672\d\d|pkt_mark|metadata|in_port_oxm|ct_mark",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"#.*")
_NO_MATCH = re.compile(
    r"\b(cookie|table|priority|importance|\w+_timeout)=\w+|[ ,]|reset_counts|send_flow_rem"
)
_STEP = re.compile(r'bridge\("| *\d+\. | {4}|Datapath actions')
# After conntrack it names the first bridge, whichever it is in, and calls the fork a drop.
_ASIDES = re.compile(
    r'bridge\(".*\n *-+\n *thaw\n.*|(?:^ *drop\n)?.*-> A clone.*|.*-> Sets the packet.*',
    re.MULTILINE,
)
_MOST_STEPS = 60
_TABLE = re.compile(r"\btable[=:](\d+)|\bresubmit\([^,]*,(\d+)")


def each_port(written: str) -> Iterator[tuple[str, str | int | None]]:
    """Each as it is written, and its name or number. A reserved port or a field has neither."""
    for each in re.findall(_NAME, written):
        if each.startswith('"'):
            yield each, unquoted(each)
        elif _NO_PORT.fullmatch(each):
            yield each, None
        else:
            yield each, int(each) if re.fullmatch(r"[0-9]{1,9}", each) else each


def ports_in(rules: str) -> list[str | int]:
    written = dict.fromkeys(each["ports"] for each in PORTS.finditer(_COMMENT.sub("", rules)))
    return list(dict.fromkeys(port for each in written for _, port in each_port(each) if port))


def tables_in(rules: str) -> set[int]:
    return {int(each) for pair in set(_TABLE.findall(rules)) for each in pair if each}


def loadable(dumped: str) -> str:
    """ovs-ofctl prints `igmp` in a way that it cannot read. It also marks a rule that came by
    OpenFlow 1.0 with a flag, which that version cannot send."""
    dumped = dumped.replace(" reset_counts ", " ")
    if "igmp" not in dumped:
        return dumped
    words = {"igmp": "ip,nw_proto=2", "igmp_type": "tp_src", "igmp_code": "tp_dst"}
    return re.sub(r"(?<![^ ,])igmp(_type|_code)?(?=[ ,=])", lambda found: words[found[0]], dumped)


def tlv_map(dumped: str) -> str:
    """What `dump-tlv-map` has printed, as `add-tlv-map` takes it."""
    rows = TLV_ROW.findall(dumped)
    return ",".join(f"{{class={k[0]},type={k[1]},len={k[2]}}}->{k[3]}" for k in rows)


def singles_traffic_out(rule: str) -> bool:
    """Whether it matches less than everything, and does more than drop that."""
    match, _, actions = rule.partition("actions=")
    return actions.strip() not in ("", "drop") and bool(_NO_MATCH.sub("", match))


def trace_steps(trace: str) -> str:
    """The last tables, rules and actions of what `ofproto/trace` has printed."""
    lines = [k for k in _ASIDES.sub("", trace).splitlines() if _STEP.match(k)]
    return "\n  ".join(lines[-_MOST_STEPS:])


def unquoted(name: str) -> str:
    """OVS quotes as JSON does, where a name needs it."""
    try:
        return str(json.loads(name)) if name.startswith('"') else name
    except ValueError:
        return name
