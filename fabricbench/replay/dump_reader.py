"""Find the dumps of flows, groups, meters and TLV maps in one file."""

import re
from array import array
from collections.abc import Collection
from dataclasses import dataclass, field

from fabricbench.errors import BadInput
from fabricbench.replay import listings, rules, terminal
from fabricbench.replay.ofctl_command import DumpCommand, dump_command
from fabricbench.replay.terminal import Line
from fabricbench.topology import openflow

_HEADER = re.compile(r"(?:NXST|OFPST)_(FLOW|GROUP_DESC|METER_CONFIG) reply(?: \(OF1\.(\d)\))?")
_KINDS = {"FLOW": "flows", "GROUP_DESC": "groups", "METER_CONFIG": "meters"}
_START_OF_A_FLOW = re.compile(r"(cookie|duration|table|priority)=")
_PART_OF_A_RULE = re.compile(r'\w[=(:,]\S|^\S*"$')
_START_OF_A_LISTING = re.compile(r"(NX|OFP)S?T_|[\da-f-]{36}$|_uuid ")
_BRIDGE_IN_A_NAME = r"(?<![^\W_])(?<!int-)(?<!phy-){}(?![^\W_])"
_ASKS_FOR_A_PASSWORD = re.compile(r"\[sudo\] |\S*'s password:|Password:|Defaulted container")
_SIGN_OF_RULES = re.compile(
    r"(?m)ovs-ofctl|^[ \t]*(?:(?:NXST|OFPST|NXT)_|group_id=\d|meter=\d|0x.*tun_metadata\d"
    r"|(?:cookie=0x|duration=\d\S*s, (?:table|n_packets)=|(?:table|priority)=\d|in_port=|actions=))"
)
_MOST_QUOTED = 200


@dataclass(eq=False)
class Dump:
    kind: str
    file: str
    bridge: str | None
    line: int
    command: DumpCommand | None = None
    rules: list[str] = field(default_factory=list)
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    version: int = 0
    """This is the dump's OpenFlow version, such as 13, or 0 if nothing tells it."""
    has_header: bool = False
    goes_on: bool = False
    """The dump's last header said that more rules follow."""
    fault: str = ""
    """Why it is not whole, with the next step. Another dump may make up for it."""

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"


class DumpReader:
    """A dump is of the bridge that its command names, or a heading above it, or its file's name."""

    def __init__(self, file: str, name: str, bridges: Collection[str]) -> None:
        """`name` is the part of the file's path that the user chose for it."""
        self._file = file
        longest_first = sorted(bridges, key=len, reverse=True)
        self._bridges = re.compile(
            "|".join(_BRIDGE_IN_A_NAME.format(re.escape(bridge)) for bridge in longest_first)
        )
        self._named = self._named_in(name)
        is_the_only = len(bridges) == 1 and not re.search(r"\bbr[-\d]", name)
        self._bridge = self._named or (longest_first[0] if is_the_only else None)
        self._says_flows = "flow" in name.rpartition("/")[2]
        self._found: list[Dump] = []
        self._open: Dump | None = None
        self._command: DumpCommand | None = None
        """The last `dump-flows`, while the lines may be its output. A loop prints several dumps."""
        self._awaited: Dump | None = None
        """The dump of a command that has printed nothing of it so far."""
        self._typed = ""

    def dumps(self, text: str) -> list[Dump]:
        if not (self._says_flows or self._named or _SIGN_OF_RULES.search(text)):
            return []
        last_rule = -1
        for line in terminal.lines_of(re.sub(r"(?<![^\s,])action=(?!\()", "actions=", text)):
            if line.command:
                self._obey(line)
            elif self._take(line):
                last_rule = line.number
            else:
                self._pass_over(line, follows_a_rule=line.number == last_rule + 1)
        self._stop_waiting(has_ended=False)
        if self._says_flows and self._named and not self._found:
            self._note_a_file_without_flows(text)
        for dump in self._found:
            if dump.goes_on:
                dump.fault = f"{dump.where}: this dump is cut short, and says that more follows"
        return self._found

    def _obey(self, line: Line) -> None:
        self._stop_waiting(has_ended=terminal.returns_to_the_shell(line.text))
        self._open = self._command = None
        if not (command := dump_command(line.command)):
            return
        self._bridge = self._named_in(command.target)
        if command.kind == "flows" and not command.is_redirected:
            self._command, self._typed = command, line.command[:_MOST_QUOTED]
            if self._bridge:
                self._awaited = self._begin("flows", line.number)

    def _take(self, line: Line) -> bool:
        """Add the line to a dump, and return True, if it is a rule."""
        text = line.text
        if text.startswith("#"):
            return False
        if text.startswith("group_id=") and "type=" in text:
            kind, rule = "groups", text
        elif "actions=" in text:
            kind, rule = "flows", rules.without_state(text)
        elif text.startswith("meter="):
            kind, rule = "meters", text
        elif text.startswith("type=") and self._open and self._open.kind == "meters":
            self._open.rules[-1:] = [" ".join([*self._open.rules[-1:], text])]
            return bool(self._open.lines)
        elif openflow.TLV_ROW.fullmatch(text):
            kind, rule = "TLV map", text
        else:
            return False
        dump = self._open
        if not dump or dump.kind != kind:
            dump = self._begin(kind, line.number)
        if dump.command and not dump.rules:
            self._note_output(dump)
        dump.rules.append(rule)
        dump.lines.append(line.number)
        return True

    def _pass_over(self, line: Line, follows_a_rule: bool) -> None:
        dump, text, where = self._open, line.text, f"{self._file}, line {line.number}"
        if header := _HEADER.match(text):
            self._read_header(header, line)
        elif text.startswith("ovs-ofctl: ") and dump and dump is not self._awaited:
            if dump.kind == "flows":
                dump.fault = f"{where}: this dump failed: {text[:_MOST_QUOTED]}"
        elif _START_OF_A_FLOW.match(text) or (follows_a_rule and not self._ends_a_dump(text)):
            raise BadInput(
                f"{where}: {text[:60]!r} is not a whole rule. Is the dump wrapped or cut short? "
                "Save it with `>`"
            )
        elif self._awaited:
            self._wait_on(self._awaited, text)
        else:
            self._read_heading(text)

    def _read_header(self, header: re.Match[str], line: Line) -> None:
        dump, kind = self._open, _KINDS[header[1]]
        continues = dump and dump.kind == kind and (dump.goes_on or not dump.rules)
        if not (dump and continues):
            dump = self._begin(kind, line.number)
        if dump.command and not dump.rules:
            self._note_output(dump)
        dump.has_header, dump.goes_on = True, "more" in line.text
        dump.version = 10 + int(header[2] or 0)

    def _read_heading(self, text: str) -> None:
        is_other = listings.is_of_a_listing(text) or ": " in text[:20]
        if not is_other and (bridge := self._named_in(text)):
            self._bridge, self._open = bridge, None
            if terminal.returns_to_the_shell(text) and not text.startswith("#"):
                self._command = None  # such as `$ cat br-int.flows`

    def _wait_on(self, dump: Dump, text: str) -> None:
        """What a command prints in the place of its dump is its complaint."""
        if terminal.returns_to_the_shell(text):
            self._stop_waiting(has_ended=True)
            if not text.startswith("#"):
                self._read_heading(text)
        elif not (terminal.is_a_fence(text) or _ASKS_FOR_A_PASSWORD.match(text) or dump.fault):
            dump.fault = self._failure(dump, f"failed: {text[:_MOST_QUOTED]}")

    def _stop_waiting(self, has_ended: bool) -> None:
        """On a terminal, or with --no-stats, ovs-ofctl prints nothing for an empty table."""
        dump, self._awaited = self._awaited, None
        if not (dump and dump.command) or dump.fault:
            return
        if dump.command.may_lose_flows:
            self._note_output(dump)
        elif dump.command.hides_errors or not has_ended:
            dump.fault = self._failure(dump, "printed nothing, and may have failed")

    def _note_output(self, dump: Dump) -> None:
        """The command has worked, whatever came before its output."""
        self._awaited, dump.fault = None, ""
        if dump.command and dump.command.may_lose_flows:
            dump.fault = self._failure(dump, "may leave flows out")

    def _failure(self, dump: Dump, how: str) -> str:
        return f"{dump.where}: `{self._typed}` {how}"

    def _note_a_file_without_flows(self, text: str) -> None:
        lines = [line.text for line in terminal.lines_of(text)]
        if not any(map(listings.is_of_a_listing, lines)):
            how = f"failed: {lines[0][:_MOST_QUOTED]}" if lines else "is empty, as after a failure"
            self._bridge = self._named
            self._begin("flows", 1).fault = f"{self._file}: this dump {how}"

    def _ends_a_dump(self, text: str) -> bool:
        is_heading = self._named_in(text) and not _PART_OF_A_RULE.search(text)
        is_of_the_terminal = terminal.returns_to_the_shell(text) or terminal.is_a_fence(text)
        return bool(is_heading or is_of_the_terminal or _START_OF_A_LISTING.match(text))

    def _begin(self, kind: str, number: int) -> Dump:
        self._open = Dump(kind, self._file, self._bridge, number)
        if kind == "flows" and self._command:
            self._open.command, self._open.version = self._command, self._command.version
        self._found.append(self._open)
        return self._open

    def _named_in(self, text: str) -> str | None:
        return next(reversed(self._bridges.findall(text)), None)
