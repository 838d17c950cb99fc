"""Saved output of `ovs-vsctl` and `ovs-ofctl`: a file for each command, or a terminal's log."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, Rules
from fabricbench.model.text import printable
from fabricbench.replay import listings, rules
from fabricbench.replay.switch import host_of
from fabricbench.topology import openflow

MOST_FLOWS = 2_000_000

_COMMAND = re.compile(r'(?<![\w"-])(ov[sn]-(?:\w+ctl|trace))\s.*')
_PROMPT = re.compile(r"```|~~~|(?:\S*|\[.*\]|\(.*\) ?\S*)[$#%](?: |$)|PS .*>|Script done|exit$")
_HEADER = re.compile(r"(?:NXST|OFPST)_(FLOW|GROUP_DESC|METER_CONFIG) reply")
_KINDS = {"FLOW": "flows", "GROUP_DESC": "groups", "METER_CONFIG": "meters"}
_START_OF_A_FLOW = re.compile(r"(cookie|duration|table|priority)=")
_OPTION = re.compile(r"(?<!\S)(-O ?\S+|--protocols \S+|-\S+|\d>\S+)")
_HARMLESS_PIPE = re.compile(r"\s*(tee|sort|cat|less|more|grep -v \W?(NXST|OFPST))")
_OF_OTHER_TOOLS = re.compile(r"ov[sn]-(app|dp|nb|sb)ctl")
_LOGGED = re.compile(r"\d{4}-\d\d-\d\dT\S*\|")
_PART_OF_A_RULE = re.compile(r'\w[=(:,]\S|^\S*"$')
_START_OF_A_LISTING = re.compile(r"(NX|OFP)S?T_|[\da-f-]{36}$|_uuid ")
_BRIDGE_IN_A_NAME = r"(?<![^\W_])(?<!int-)(?<!phy-){}(?![^\W_])"


@dataclass
class _Dump:
    kind: str
    file: str
    bridge: str | None
    line: int
    rules: list[str] = field(default_factory=list)
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    is_commanded: bool = False
    version: str = ""
    """Of OpenFlow, as its header has it."""
    goes_on: bool = False
    """Its last header has said that more follows."""

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"


def read_dumps(source: str, files: Mapping[str, str], host_has_ovn: bool = False) -> Host:
    """`files` has their texts by name. Each is known by what it holds."""
    if (count := sum(each.count("actions=") for each in files.values())) > MOST_FLOWS:
        raise BadInput(f"{source} has {count:,} flows, and a replay takes up to {MOST_FLOWS:,}")
    files = {k: own for k, own in files.items() if not _OF_OTHER_TOOLS.search(k.rpartition("/")[2])}
    found = listings.Listings()
    for file, text in files.items():
        lines = ((n, line) for n, line, _ in _lines(text) if "actions=" not in line)
        found.read(file, lines)
    if not found.tables["Bridge"]:
        raise BadInput(f"{source} names no bridge: add what `ovs-vsctl show` prints")
    host = host_of(found)
    bridges = {each.name: each for each in host.bridges}
    of_ovn = host.external_ids.get("ovn-bridge", "br-int") if host_has_ovn else None
    dumps = [
        each
        for file, text in files.items()
        for each in _Reader(file, file.removeprefix(source), bridges).dumps(text)
    ]
    for dump in _one_of_each(dumps, bridges):
        bridge, text = bridges[str(dump.bridge)], "\n".join(dump.rules)
        if dump.kind == "TLV map":
            bridge.tlv_map = openflow.tlv_map(text)
        else:
            bridge.rules[dump.kind] = Rules(openflow.loadable(text), (dump.file, dump.lines))
    del dumps
    has_any = host_has_ovn or any("flows" in each.rules for each in host.bridges)
    for bridge in host.bridges:
        if bridge.name == of_ovn:
            if (flows := bridge.text("flows")).count("\n") and not re.search("(?i)reg14", flows):
                raise BadInput(
                    f"{source} has a northbound database, but {of_ovn}'s flows are not OVN's"
                )
            bridge.rules, bridge.tlv_map = {}, ""
        elif "flows" not in bridge.rules:
            if bridge.is_secure or not has_any:
                raise BadInput(
                    f"{source} lacks the flows of {bridge.name}: add what `ovs-ofctl dump-flows "
                    f"{bridge.name}` prints, in a file with that bridge's name"
                )
            host.leave_out("flows that were not dumped, so these only switch", bridge.name)
    rules.resolve(host)
    return host


def _lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Each that is not blank or another program's output, with the command on it, if any."""
    is_foreign = False
    cleaned = printable(re.sub(r"\r+\n?", "\n", text)).replace("\xa0", " ")
    cleaned = re.sub(r"\baction=(?!\()", "actions=", cleaned)
    for number, line in enumerate(map(str.strip, cleaned.split("\n")), 1):
        if found := "ov" in line and _COMMAND.search(line):
            is_foreign = found[1] not in ("ovs-vsctl", "ovs-ofctl")
            yield number, line, found[0]
        elif is_foreign:
            is_foreign = line.startswith(("```", "~~~")) or not _PROMPT.match(line)
        elif line and not _LOGGED.match(line):
            yield number, line, ""


class _Reader:
    """A dump is of the bridge that its command names, or a heading above it, or its file's name."""

    def __init__(self, file: str, name: str, bridges: Collection[str]) -> None:
        self._file = file
        longest_first = sorted(bridges, key=len, reverse=True)
        self._bridges = re.compile(
            "|".join(_BRIDGE_IN_A_NAME.format(re.escape(each)) for each in longest_first)
        )
        is_the_only = len(bridges) == 1 and not re.search(r"\bbr[-\d]", name)
        self._bridge = self._named_in(name) or (longest_first[0] if is_the_only else None)
        self._is_named_flows = "flow" in name and bool(self._named_in(name))
        self._found: list[_Dump] = []
        self._open: _Dump | None = None

    def dumps(self, text: str) -> list[_Dump]:
        if self._is_named_flows and not text.strip():
            self._begin("flows", 1)
        last_rule = -1
        for number, line, command in _lines(text):
            if command:
                self._obey(command, number)
            elif self._take(line, number):
                last_rule = number
            else:
                self._pass_over(line, number, follows_a_rule=number == last_rule + 1)
        for dump in self._found:
            if dump.goes_on:
                raise BadInput(f"{dump.where}: this dump is cut short, and says that more follows")
        return self._found

    def _obey(self, command: str, number: int) -> None:
        self._open = None
        called, *pipes = re.split(r";|&&", command)[0].split("|")
        _, verb, arguments = called.partition(">")[0].removesuffix(" 2").partition(" dump-")
        kind, *words = _OPTION.sub("", arguments).split() or [""]
        if verb:
            self._bridge = self._named_in(" ".join(words[:1]))
        if kind == "flows" and self._bridge and not re.search(r"(?<!2)>", command):
            if words[1:] or not all(map(_HARMLESS_PIPE.match, pipes)):
                raise BadInput(f"{self._file}, line {number}: this may leave flows out: dump all")
            self._begin("flows", number).is_commanded = True

    def _take(self, line: str, number: int) -> bool:
        if line.startswith("#"):
            return False
        if line.startswith("group_id=") and "type=" in line:
            kind, rule = "groups", line
        elif "actions=" in line:
            kind, rule = "flows", rules.without_state(line)
        elif line.startswith("meter="):
            kind, rule = "meters", line
        elif line.startswith("type=") and self._open and self._open.kind == "meters":
            self._open.rules[-1:] = [" ".join([*self._open.rules[-1:], line])]
            return bool(self._open.lines)
        elif openflow.TLV_ROW.fullmatch(line):
            kind, rule = "TLV map", line
        else:
            return False
        dump = self._open if self._open and self._open.kind == kind else self._begin(kind, number)
        dump.rules.append(rule)
        dump.lines.append(number)
        return True

    def _pass_over(self, line: str, number: int, follows_a_rule: bool) -> None:
        dump, where = self._open, f"{self._file}, line {number}"
        if found := _HEADER.match(line):
            kind = _KINDS[found[1]]
            if not (dump and dump.kind == kind and (dump.goes_on or not dump.rules)):
                dump = self._begin(kind, number)
            dump.goes_on, dump.version = "more" in line, "".join(re.findall(r"OF1\.\d", line))
        elif line.startswith("ovs-ofctl: "):
            if dump.kind == "flows" if dump else self._is_named_flows:
                raise BadInput(f"{where}: this dump failed: {line[:200]}")
        elif _START_OF_A_FLOW.match(line) or (follows_a_rule and not self._ends_a_dump(line)):
            raise BadInput(
                f"{where}: {line[:60]!r} is not a whole rule. Is the dump wrapped or cut short? "
                "Save it with `>`"
            )
        else:
            self._heed(line)

    def _ends_a_dump(self, line: str) -> bool:
        is_heading = self._named_in(line) and not _PART_OF_A_RULE.search(line)
        return bool(is_heading or _PROMPT.match(line) or _START_OF_A_LISTING.match(line))

    def _heed(self, line: str) -> None:
        """A heading that names a bridge. A command that still awaits its output knows better."""
        is_awaited = self._open and self._open.is_commanded and not self._open.rules
        is_other = "actions=" in line or listings.is_of_a_listing(line) or ": " in line[:20]
        if not (is_awaited or is_other) and (bridge := self._named_in(line)):
            self._bridge, self._open = bridge, None

    def _begin(self, kind: str, number: int) -> _Dump:
        self._open = _Dump(kind, self._file, self._bridge, number)
        self._found.append(self._open)
        return self._open

    def _named_in(self, text: str) -> str | None:
        return next(reversed(self._bridges.findall(text)), None)


def _one_of_each(dumps: list[_Dump], bridges: Collection[str]) -> Iterable[_Dump]:
    """A sosreport has the same flows in each version of OpenFlow, and the newest says the most."""
    kept: dict[tuple[str, str], _Dump] = {}
    for dump in sorted(dumps, key=lambda each: (bool(each.rules), each.version), reverse=True):
        if not dump.bridge:
            if dump.rules:
                raise BadInput(
                    f"{dump.where}: nothing says whose {dump.kind} these are. Put one of "
                    f"{', '.join(bridges)} into the file's name"
                )
            continue
        known = kept.setdefault((dump.bridge, dump.kind), dump)
        is_older = known.version != dump.version and len(known.rules) == len(dump.rules)
        if not (known is dump or is_older or not dump.rules or {*known.rules} == {*dump.rules}):
            raise BadInput(
                f"{known.where} and {dump.where} start different dumps of the {dump.kind} of "
                f"{dump.bridge}: keep one, or name each file after its bridge"
            )
    return kept.values()
