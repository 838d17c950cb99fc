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
    """A dump holds one bridge's flows, groups, meters or TLV map, and the line of each rule."""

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
    has_more: bool = False
    """The dump's last header said that more rules follow."""
    fault: str = ""
    """This says why the dump is not whole, and what to do. Another dump may make up for it."""

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"


class DumpReader:
    """This reads one file line by line, and collects its dumps.

    A dump belongs to the bridge that its command names, or else a heading above it, or else the
    file's name.
    """

    def __init__(self, file: str, name: str, bridges: Collection[str]) -> None:
        """Prepare to read `file`. `name` is the part of its path that the user chose."""
        self._file = file
        longest_first = sorted(bridges, key=len, reverse=True)
        self._bridge_names = re.compile(
            "|".join(_BRIDGE_IN_A_NAME.format(re.escape(bridge)) for bridge in longest_first)
        )
        self._bridge_of_file = self._last_bridge_in(name)
        self._bridge = self._bridge_of_file
        """The next dump belongs to this bridge."""
        may_name_another_bridge = re.search(r"\bbr[-\d]", name)
        if not self._bridge and len(bridges) == 1 and not may_name_another_bridge:
            self._bridge = longest_first[0]
        self._is_named_for_flows = "flow" in name.rpartition("/")[2]
        self._dumps: list[Dump] = []
        self._current: Dump | None = None
        self._command: DumpCommand | None = None
        """This is the last `dump-flows`, while lines may be its output. A loop prints several."""
        self._awaited: Dump | None = None
        """This dump's command has been typed, and has printed nothing of it so far."""
        self._typed = ""

    def dumps(self, text: str) -> list[Dump]:
        if not (self._is_named_for_flows or self._bridge_of_file or _SIGN_OF_RULES.search(text)):
            return []
        # ovs-ofctl also takes `action=`, so a file that a person wrote may have that.
        normalized = re.sub(r"(?<![^\s,])action=(?!\()", "actions=", text)
        last_rule = -1
        for line in terminal.lines_of(normalized):
            if line.command:
                self._read_command(line)
            elif self._read_rule(line):
                last_rule = line.number
            else:
                self._read_other_line(line, follows_a_rule=line.number == last_rule + 1)
        self._stop_waiting(has_ended=False)
        if self._is_named_for_flows and self._bridge_of_file and not self._dumps:
            self._note_a_file_without_flows(text)
        for dump in self._dumps:
            if dump.has_more:
                dump.fault = f"{dump.where}: this dump is cut short, and says that more follows"
        return self._dumps

    def _read_command(self, line: Line) -> None:
        """End the current dump, and expect another if this command dumps flows."""
        self._stop_waiting(has_ended=terminal.returns_to_the_shell(line.text))
        self._current = self._command = None
        command = dump_command(line.command)
        if not command:
            return
        self._bridge = self._last_bridge_in(command.target)
        if command.kind == "flows" and not command.is_redirected:
            self._command = command
            self._typed = line.command[:_MOST_QUOTED]
            if self._bridge:
                self._awaited = self._begin("flows", line.number)

    def _read_rule(self, line: Line) -> bool:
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
        elif text.startswith("type=") and self._current and self._current.kind == "meters":
            # Each band of a meter has a line of its own, which is joined to the meter's.
            self._current.rules[-1:] = [" ".join([*self._current.rules[-1:], text])]
            return bool(self._current.lines)
        elif openflow.TLV_ROW.fullmatch(text):
            kind, rule = "TLV map", text
        else:
            return False
        dump = self._current
        if not dump or dump.kind != kind:
            dump = self._begin(kind, line.number)
        if dump.command and not dump.rules:
            self._note_output(dump)
        dump.rules.append(rule)
        dump.lines.append(line.number)
        return True

    def _read_other_line(self, line: Line, follows_a_rule: bool) -> None:
        """Read a line that is neither a command nor a rule, and refuse a piece of a rule."""
        dump = self._current
        text = line.text
        where = f"{self._file}, line {line.number}"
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
            self._read_while_waiting(self._awaited, text)
        else:
            self._read_heading(text)

    def _read_header(self, header: re.Match[str], line: Line) -> None:
        """Read a line such as `NXST_FLOW reply`, which starts a dump or continues a long one."""
        dump = self._current
        kind = _KINDS[header[1]]
        continues = dump and dump.kind == kind and (dump.has_more or not dump.rules)
        if not (dump and continues):
            dump = self._begin(kind, line.number)
        if dump.command and not dump.rules:
            self._note_output(dump)
        dump.has_header = True
        dump.has_more = "more" in line.text
        dump.version = 10 + int(header[2] or 0)

    def _read_heading(self, text: str) -> None:
        """Take a line that names a bridge as the heading of the dumps below it."""
        if listings.is_of_a_listing(text) or ": " in text[:20]:
            return
        bridge = self._last_bridge_in(text)
        if not bridge:
            return
        self._bridge = bridge
        self._current = None
        if terminal.returns_to_the_shell(text) and not text.startswith("#"):
            self._command = None  # another command follows, such as `$ cat br-int.flows`

    def _read_while_waiting(self, dump: Dump, text: str) -> None:
        """Read a line that stands where a dump should. Unless it is a prompt, it is an error."""
        if terminal.returns_to_the_shell(text):
            self._stop_waiting(has_ended=True)
            if not text.startswith("#"):
                self._read_heading(text)
        elif not (terminal.is_a_fence(text) or _ASKS_FOR_A_PASSWORD.match(text) or dump.fault):
            dump.fault = self._failure(dump, f"failed: {text[:_MOST_QUOTED]}")

    def _stop_waiting(self, has_ended: bool) -> None:
        """Decide whether a command that printed nothing has failed, or found no flows.

        On a terminal, or with --no-stats, ovs-ofctl prints nothing for an empty table.
        """
        dump = self._awaited
        self._awaited = None
        if not (dump and dump.command) or dump.fault:
            return
        if dump.command.may_lose_flows:
            self._note_output(dump)
        elif dump.command.hides_errors or not has_ended:
            dump.fault = self._failure(dump, "printed nothing, and may have failed")

    def _note_output(self, dump: Dump) -> None:
        """Note that the dump's command has worked, whatever it printed before."""
        self._awaited = None
        dump.fault = ""
        if dump.command and dump.command.may_lose_flows:
            dump.fault = self._failure(dump, "may leave flows out")

    def _failure(self, dump: Dump, how: str) -> str:
        return f"{dump.where}: `{self._typed}` {how}"

    def _note_a_file_without_flows(self, text: str) -> None:
        """Record a failed dump for a file whose name promises flows, unless it is a listing."""
        lines = [line.text for line in terminal.lines_of(text)]
        if not any(map(listings.is_of_a_listing, lines)):
            how = f"failed: {lines[0][:_MOST_QUOTED]}" if lines else "is empty, as after a failure"
            self._bridge = self._bridge_of_file
            self._begin("flows", 1).fault = f"{self._file}: this dump {how}"

    def _ends_a_dump(self, text: str) -> bool:
        """Tell whether a line may follow the last rule of a dump."""
        is_heading = self._last_bridge_in(text) and not _PART_OF_A_RULE.search(text)
        is_of_the_terminal = terminal.returns_to_the_shell(text) or terminal.is_a_fence(text)
        return bool(is_heading or is_of_the_terminal or _START_OF_A_LISTING.match(text))

    def _begin(self, kind: str, number: int) -> Dump:
        self._current = Dump(kind, self._file, self._bridge, number)
        if kind == "flows" and self._command:
            self._current.command = self._command
            self._current.version = self._command.version
        self._dumps.append(self._current)
        return self._current

    def _last_bridge_in(self, text: str) -> str | None:
        names = self._bridge_names.findall(text)
        return names[-1] if names else None
