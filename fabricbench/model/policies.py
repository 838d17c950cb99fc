"""A node's policy files: its sysctl settings, and its firewall for nftables or for iptables."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fabricbench.errors import BadInput
from fabricbench.model.text import redacted

PolicyKind = Literal["sysctl", "nftables", "iptables"]
POLICY_KINDS: tuple[PolicyKind, ...] = ("sysctl", "nftables", "iptables")
"""Each is also the name of an option, and of a field of a target."""

# A line that matches one of these shows what kind of file it stands in.
_TYPICAL_LINES: dict[PolicyKind, re.Pattern[str]] = {
    "sysctl": re.compile(r"-?(net|kernel|fs|vm|dev|user)[./][^\s=]+\s*="),
    "nftables": re.compile(r"flush ruleset|(add |create )?table \w+|include \""),
    "iptables": re.compile(r"\*(filter|nat|mangle|raw|security)$"),
}
_COUNTERS = re.compile(r"\[\d+:\d+\]|packets \d+ bytes \d+")
_SETTING = re.compile(r"(?P<dash>-?)\s*(?P<key>\w[^\s=]*)\s*(?:=\s*(?P<value>.*))?")
_DOTS_FOR_SLASHES = str.maketrans("./", "/.")
_LONGEST_QUOTE = 100


class SysctlLine(NamedTuple):
    """One line of a file in the form of sysctl.d(5)."""

    number: int
    key: str
    """The path below /proc/sys, which may be a glob."""
    value: str | None
    """A line without a value keeps its key out of every glob."""
    may_fail: bool

    @property
    def name(self) -> str:
        """The key as sysctl prints it."""
        return self.key.translate(_DOTS_FOR_SLASHES)


@dataclass(frozen=True)
class PolicyFile:
    kind: PolicyKind
    path: Path
    text: str
    """Each line ends with a plain newline, however the file was saved."""

    @property
    def statements(self) -> list[str]:
        """The lines that have an effect, without their counters and their spacing."""
        lines = (line for _, line in _numbered_statements(self.text))
        return [" ".join(_COUNTERS.sub("", line).replace("=", " = ").split()) for line in lines]

    @property
    def content(self) -> object:
        """Two files have the same effect if this is equal."""
        includes_others = any(line.startswith("include") for line in self.statements)
        return self.statements, includes_others and self.path.resolve().parent

    def bad_line(self, number: int, fault: str) -> str:
        """Return the message for a fault in that line."""
        line = self.text.split("\n")[number - 1].strip()
        if "\N{NO-BREAK SPACE}" in line:
            fault += " (it has a no-break space, as text from a web page often does)"
        return f"{self.path}, line {number}: {fault}: {redacted(line)[:_LONGEST_QUOTE]}"

    def sysctl_lines(self) -> list[SysctlLine]:
        lines = []
        for number, line in _numbered_statements(self.text):
            setting = _SETTING.fullmatch(line)
            if not setting or not (setting["value"] is not None or setting["dash"]):
                raise BadInput(self.bad_line(number, "this is no KEY = VALUE"))
            key = setting["key"]
            if re.match(r"[^/]*\.", key):  # the first separator decides which one it is
                key = key.translate(_DOTS_FOR_SLASHES)
            if {"", ".", ".."}.intersection(key.split("/")):
                raise BadInput(self.bad_line(number, "this key has an empty part"))
            lines.append(SysctlLine(number, key, setting["value"], bool(setting["dash"])))
        return lines


def kind_of(text: str) -> PolicyKind | None:
    """Return the kind of policy file that a text is, if any line shows that."""
    for _, line in _numbered_statements(text):
        for kind, typical in _TYPICAL_LINES.items():
            if typical.match(line):
                return kind
    return None


def _numbered_statements(text: str) -> list[tuple[int, str]]:
    lines = enumerate(map(str.strip, text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line and line[0] not in "#;"]
