"""Rules as nft and iptables-save list them, apart from their hit counts."""

import re

from fabricbench.agent.drivers.link_settings import lasting_name
from fabricbench.model.evidence import Entry

_TABLE = re.compile(r"^table ([^\n]*?) \{[^\n]*\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OBJECT = re.compile(r"^\t(\w+) ([^\n]*?) \{[^\n]*\n(.*?)^\t\}", re.MULTILINE | re.DOTALL)
_ELEMENTS = re.compile(r"elements = \{(.*)\}", re.DOTALL)
_COUNTS = re.compile(r"\s+packets (\d+) bytes \d+|\s+# count \d+|\s+used \d+ \w*bytes")
_DENIES = re.compile(r"\b(drop|reject)\b|-j (DROP|REJECT)\b")
_SAVED_RULE = re.compile(r"\[(\d+):\d+\] (-A .*)")


def parse_nftables(ruleset: str) -> tuple[list[Entry], list[Entry]]:
    """Its rules, and all else: the hooks of chains, sets, maps and flowtables."""
    rules, others = [], []
    for table, content in _TABLE.findall(lasting_name(ruleset)):
        for kind, name, body in _OBJECT.findall(content):
            if kind != "chain":
                others.append(_object(f"{table} {kind} {name}", body))
                continue
            for line in map(str.strip, body.splitlines()):
                if line.startswith("type "):
                    others.append(Entry(f"{table} chain {name}: {line.rstrip(';')}"))
                elif line:
                    rule, mark, comment = line.partition(' comment "')
                    counts = [int(each) for each in _COUNTS.findall(rule) if each]
                    text = f"{table} {name}: {_COUNTS.sub('', rule)}{mark}{comment}"
                    rules.append(_rule(text, *counts[-1:]))
    return rules, others


def parse_iptables(saved: str) -> list[Entry]:
    rules, table = [], ""
    for line in lasting_name(saved).splitlines():
        if line.startswith("*"):
            table = line[1:]
        elif rule := _SAVED_RULE.fullmatch(line):
            rules.append(_rule(f"-t {table} {rule[2]}", int(rule[1])))
    return rules


def _rule(text: str, hits: int | None = None) -> Entry:
    denies = _DENIES.search(re.sub(r'"[^"]*"', "", text.partition(": ")[2] or text))
    return Entry(text, hits, hits if hits and denies else 0)


def _object(title: str, body: str) -> Entry:
    elements = _ELEMENTS.search(body)
    count = elements[1].count(",") + 1 if elements else 0
    lines = _COUNTS.sub("", _ELEMENTS.sub("", body)).splitlines()
    text = f"{title}: {', '.join(filter(None, map(str.strip, lines)))}"
    if "dynamic" not in text:  # in which case traffic puts the elements there
        return Entry(text + f", {count} elements" * bool(count))
    return Entry(text, note="full" if re.search(rf"\bsize {count}\b", text) else f"holds {count:,}")
