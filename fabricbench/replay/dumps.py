"""Saved output of `ovs-vsctl` and `ovs-ofctl`: a file for each command, or a terminal's log."""

import re
from array import array
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge, Rules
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
_FILTER = re.compile(r"\w=\w|\|\s*(e?grep|head|tail)")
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
    goes_on: bool = False
    """Its last header has said that more follows."""

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"


def read_dumps(source: str, files: Mapping[str, str], host_has_ovn: bool = False) -> Host:
    """`files` has their texts by name. Each is known by what it holds."""
    if (count := sum(each.count("actions=") for each in files.values())) > MOST_FLOWS:
        raise BadInput(f"{source} has {count:,} flows, and a replay takes up to {MOST_FLOWS:,}")
    found = listings.Listings()
    for file, text in files.items():
        lines = ((n, line) for n, line, _ in _lines(text) if "actions=" not in line)
        found.read(file, lines)
    if not found.tables["Bridge"]:
        raise BadInput(f"{source} names no bridge: add what `ovs-vsctl show` prints")
    host = host_of(found)
    bridges = {each.name: each for each in host.bridges}
    of_ovn = host.external_ids.get("ovn-bridge", "br-int") if host_has_ovn else None
    for file, text in files.items():
        for dump in _Reader(file, file.removeprefix(source), bridges).dumps(text):
            _keep(dump, bridges)
    has_any = host_has_ovn or any("flows" in each.rules for each in host.bridges)
    for bridge in host.bridges:
        if bridge.name == of_ovn:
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
    for number, line in enumerate(map(str.strip, cleaned.split("\n")), 1):
        if found := "ov" in line and _COMMAND.search(line):
            is_foreign = found[1] not in ("ovs-vsctl", "ovs-ofctl")
            yield number, line, found[0]
        elif is_foreign:
            is_foreign = line.startswith(("```", "~~~")) or not _PROMPT.match(line)
        elif line:
            yield number, line, ""


class _Reader:
    """A dump is of the bridge that its command names, or a heading above it, or its file's name."""

    def __init__(self, file: str, name: str, bridges: Collection[str]) -> None:
        self._file = file
        longest_first = sorted(bridges, key=len, reverse=True)
        self._bridges = re.compile(
            "|".join(_BRIDGE_IN_A_NAME.format(re.escape(each)) for each in longest_first)
        )
        self._bridge = self._named_in(name) or (longest_first[0] if len(bridges) == 1 else None)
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
        _, verb, arguments = command.partition(" dump-")
        if verb:
            self._bridge = self._named_in(arguments)
        if arguments.startswith("flows"):
            if _FILTER.search(re.sub(r"--\S+", "", arguments)):
                raise BadInput(f"{self._file}, line {number}: this dumps only some of the flows")
            self._begin("flows", number)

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
            dump.goes_on = "more" in line
        elif line.startswith("ovs-ofctl: ") and dump:
            if dump.kind == "flows":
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
        is_awaited = self._open and not self._open.rules
        is_other = "actions=" in line or listings.is_of_a_listing(line) or ": " in line[:20]
        if not (is_awaited or is_other) and (bridge := self._named_in(line)):
            self._bridge, self._open = bridge, None

    def _begin(self, kind: str, number: int) -> _Dump:
        self._open = _Dump(kind, self._file, self._bridge, number)
        self._found.append(self._open)
        return self._open

    def _named_in(self, text: str) -> str | None:
        return next(reversed(self._bridges.findall(text)), None)


def _keep(dump: _Dump, bridges: Mapping[str, HostBridge]) -> None:
    if not dump.bridge:
        if dump.rules:
            raise BadInput(
                f"{dump.where}: nothing says whose {dump.kind} these are. Put one of "
                f"{', '.join(bridges)} into the file's name"
            )
        return
    bridge, text = bridges[dump.bridge], "\n".join(dump.rules)
    if dump.kind == "TLV map":
        bridge.tlv_map = openflow.tlv_map(text)
        return
    known = bridge.rules.get(dump.kind, Rules())
    if not known.text:
        bridge.rules[dump.kind] = Rules(openflow.loadable(text), (dump.file, dump.lines))
    elif text and set(known.text.split("\n")) != set(openflow.loadable(text).split("\n")):
        raise BadInput(
            f"{dump.where} and {known.origin[0]}, line {known.origin[1][0]} start different dumps "
            f"of the {dump.kind} of {bridge.name}: keep one, or name each file after its bridge"
        )
