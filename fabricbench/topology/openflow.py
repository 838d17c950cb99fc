"""Read the ports and tables that OpenFlow rules name, in the syntax of ovs-ofctl(8)."""

import json
import re
from collections.abc import Iterator

LONGEST_PORT_NAME = 15
"""OpenFlow cuts a port's name to this length."""

_NAME = r'"(?:[^"\\\n]|\\.)*"|[\w.-]+(?![\w.\[-])'
PORTS = re.compile(
    r"(\b(?:in_port(?:_oxm)?[=:]|output[:=]|output\(port=|resubmit[:(]|enqueue[:(]|watch_port[:=]"
    rf"|actset_output=|sampling_port=|set_field:(?=(?:{_NAME})->in_port)"
    r"|(?P<several>members:|slaves:))"
    r"|(?:\bactions?=|,) ?(?=\d+ *(?:,|$))(?![^()\n]*\)))"  # a bare number is an output
    rf"(?P<ports>(?:{_NAME})(?(several)(?:,(?:{_NAME}))*))",
    re.MULTILINE,
)
"""This finds where a rule refers to ports. The group `ports` has them, for `parse_ports`."""
TLV_ROW = re.compile(r"\b(0x[0-9a-f]+|0)\s+(0x[0-9a-f]+|0)\s+(\d+)\s+(tun_metadata\d+)")
_RESERVED_PORT_OR_FIELD = re.compile(
    r"local|normal|flood|all|controller|in_port|table|any|none|unset|x*reg\d+|(nxm|oxm)_\w+|0"
    r"|655[23]\d|42949672\d\d|pkt_mark|metadata|in_port_oxm|ct_mark",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"#.*")
_NOT_PART_OF_THE_MATCH = re.compile(
    r"\b(cookie|table|priority|importance|\w+_timeout)=\w+|[ ,]|reset_counts|send_flow_rem"
)
_TRACE_STEP = re.compile(r'bridge\("| *\d+\. | {4}|Datapath actions')
# After conntrack, a trace names the first bridge whichever it is in, and calls the fork a drop.
_MISLEADING_TRACE_LINES = re.compile(
    r'bridge\(".*\n *-+\n *thaw\n.*|(?:^ *drop\n)?.*-> A clone.*|.*-> Sets the packet.*',
    re.MULTILINE,
)
_MOST_STEPS = 60
_TABLE = re.compile(r"\btable[=:](\d+)|\bresubmit\([^,]*,(\d+)")


def parse_ports(port_list: str) -> Iterator[tuple[str, str | int | None]]:
    """Yield each port of a list as it is written, with its name or its number.

    A reserved port such as NORMAL, or a field such as reg5, comes with None.
    """
    for written in re.findall(_NAME, port_list):
        if written.startswith('"'):
            yield written, unquoted(written)
        elif _RESERVED_PORT_OR_FIELD.fullmatch(written):
            yield written, None
        elif re.fullmatch(r"[0-9]{1,9}", written):
            yield written, int(written)
        else:
            yield written, written


def ports_in(rules: str) -> list[str | int]:
    """Return the name or number of each port that the rules refer to, once."""
    references = PORTS.finditer(_COMMENT.sub("", rules))
    ports = []
    for port_list in dict.fromkeys(reference["ports"] for reference in references):
        ports += [port for _, port in parse_ports(port_list) if port]
    return list(dict.fromkeys(ports))


def tables_in(rules: str) -> set[int]:
    """Return the tables that the rules are in, or resubmit to."""
    return {int(table or resubmitted) for table, resubmitted in set(_TABLE.findall(rules))}


def loadable(dumped: str) -> str:
    """Rewrite dumped rules so that ovs-ofctl can load them again.

    It prints `igmp` in a way that it cannot read. It also marks a rule that came by OpenFlow 1.0
    with the flag `reset_counts`, which that version cannot send.
    """
    dumped = dumped.replace(" reset_counts ", " ")
    if "igmp" not in dumped:
        return dumped
    words = {"igmp": "ip,nw_proto=2", "igmp_type": "tp_src", "igmp_code": "tp_dst"}
    return re.sub(r"(?<![^ ,])igmp(_type|_code)?(?=[ ,=])", lambda match: words[match[0]], dumped)


def tlv_map(dumped: str) -> str:
    """Turn the output of `dump-tlv-map` into the argument of `add-tlv-map`."""
    return ",".join(
        f"{{class={option_class},type={option_type},len={length}}}->{field}"
        for option_class, option_type, length, field in TLV_ROW.findall(dumped)
    )


def singles_traffic_out(rule: str) -> bool:
    """Tell whether a rule matches only some packets, and does more than drop them."""
    match, _, actions = rule.partition("actions=")
    return actions.strip() not in ("", "drop") and bool(_NOT_PART_OF_THE_MATCH.sub("", match))


def trace_steps(trace: str) -> str:
    """Return the last tables, rules and actions in the output of `ofproto/trace`."""
    lines = [
        line
        for line in _MISLEADING_TRACE_LINES.sub("", trace).splitlines()
        if _TRACE_STEP.match(line)
    ]
    return "\n  ".join(lines[-_MOST_STEPS:])


def unquoted(name: str) -> str:
    """Remove the quotes from a name. Where a name needs them, OVS quotes as JSON does."""
    try:
        return str(json.loads(name)) if name.startswith('"') else name
    except ValueError:
        return name
