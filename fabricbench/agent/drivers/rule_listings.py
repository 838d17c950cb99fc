"""Parse the listings of nft and iptables-save, and separate each rule from its hit count."""

import re

from fabricbench.agent.drivers.link_settings import without_random_names
from fabricbench.model.evidence import Entry

_TABLE = re.compile(r"^table ([^\n]*?) \{[^\n]*\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OBJECT = re.compile(r"^\t(\w+) ([^\n]*?) \{[^\n]*\n(.*?)^\t\}", re.MULTILINE | re.DOTALL)
_ELEMENTS = re.compile(r"elements = \{(.*)\}", re.DOTALL)
_COUNTS = re.compile(r"\s+packets (\d+) bytes \d+|\s+# count \d+|\s+used \d+ \w*bytes")
_DENIES = re.compile(r"\b(drop|reject)\b|-j (DROP|REJECT)\b")
_SAVED_RULE = re.compile(r"\[(\d+):\d+\] (-A .*)")


def parse_nftables(ruleset: str) -> tuple[list[Entry], list[Entry]]:
    """Parse `nft list ruleset`. Return its rules, and then its hooks, sets, maps and flowtables."""
    rules, others = [], []
    for table, content in _TABLE.findall(without_random_names(ruleset)):
        for kind, name, body in _OBJECT.findall(content):
            if kind != "chain":
                others.append(_nftables_object(f"{table} {kind} {name}", body))
                continue
            for line in map(str.strip, body.splitlines()):
                if line.startswith("type "):  # This gives a base chain's hook and policy.
                    others.append(Entry(f"{table} chain {name}: {line.rstrip(';')}"))
                elif line:
                    rules.append(_nftables_rule(f"{table} {name}", line))
    return rules, others


def parse_iptables(saved: str) -> list[Entry]:
    """Parse the rules of `iptables-save --counters`."""
    rules = []
    table = ""
    for line in without_random_names(saved).splitlines():
        if line.startswith("*"):
            table = line.removeprefix("*")
        elif saved_rule := _SAVED_RULE.fullmatch(line):
            packets, rule = saved_rule.groups()
            rules.append(_rule_entry(f"-t {table} {rule}", int(packets)))
    return rules


def _nftables_rule(chain: str, line: str) -> Entry:
    """Parse one rule. Its hits are those of its last counter, if it has any."""
    rule, comment_keyword, comment = line.partition(' comment "')
    packet_counts = [int(packets) for packets in _COUNTS.findall(rule) if packets]
    hits = packet_counts[-1] if packet_counts else None
    return _rule_entry(f"{chain}: {_COUNTS.sub('', rule)}{comment_keyword}{comment}", hits)


def _rule_entry(text: str, hits: int | None) -> Entry:
    """Make a rule's entry, in which its hits also count as drops if it drops or rejects."""
    # A chain's name or a quoted comment may hold the word "drop" too.
    without_chain = text.partition(": ")[2] or text
    without_quotes = re.sub(r'"[^"]*"', "", without_chain)
    if hits and _DENIES.search(without_quotes):
        return Entry(text, hits, hits)
    return Entry(text, hits, 0)


def _nftables_object(title: str, body: str) -> Entry:
    """Put a set, map or flowtable on one line, with a count in place of its elements."""
    elements = _ELEMENTS.search(body)
    count = elements[1].count(",") + 1 if elements else 0
    lines = _COUNTS.sub("", _ELEMENTS.sub("", body)).splitlines()
    properties = [line.strip() for line in lines if line.strip()]
    text = f"{title}: {', '.join(properties)}"
    if "dynamic" in text:  # Traffic adds these elements, so their count is no setting.
        if re.search(rf"\bsize {count}\b", text):
            return Entry(text, note="full", is_full=True)
        return Entry(text, note=f"holds {count:,}")
    if count:
        text += f", {count} elements"
    return Entry(text)
