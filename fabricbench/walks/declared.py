"""What the daemons of one side say that they can do. Walks derive their work from it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self, TypeVar

from fabricbench.errors import FabricError
from fabricbench.model.scripts import Script, Transcript
from fabricbench.walks.bridges import EMPTY_SWITCH
from fabricbench.walks.columns import Column, ColumnType, columns_of
from fabricbench.walks.steps import appctl, ofctl, tool

_Name = TypeVar("_Name", str, Column)
_Meaning = TypeVar("_Meaning")


class Declarations(Protocol):
    """What one side's daemons answer to a script of questions."""

    QUESTIONS: ClassVar[Script]

    @classmethod
    def read(cls, transcript: Transcript) -> Self: ...

    def shared_with(self, other: Self) -> Self: ...


@dataclass(frozen=True)
class Declared:
    """What Open vSwitch declares."""

    QUESTIONS: ClassVar = Script(
        "what the daemons declare",
        EMPTY_SWITCH,
        (
            appctl("list-commands"),
            appctl("-t ovsdb-server list-commands"),
            ofctl("dump-table-features br0"),
            tool("ovsdb-client get-schema"),
            tool("ovs-vsctl get Open_vSwitch . iface_types"),
        ),
    )

    switch_commands: Mapping[str, str]
    """Each command of ovs-appctl, with the usage of its arguments."""
    server_commands: Mapping[str, str]
    fields: frozenset[str]
    """The fields that a rule can match. Numbered ones, such as reg7, count as their first."""
    masked_fields: frozenset[str]
    settable_fields: frozenset[str]
    columns: Mapping[Column, ColumnType]
    """The type of each column of the switch's database."""
    interface_types: frozenset[str]

    @classmethod
    def read(cls, transcript: Transcript) -> "Declared":
        """Read the answers to `QUESTIONS`."""
        switch, server, features, schema, types = answers_in(transcript)
        masked = _fields_after("arbitrary mask:", features)
        return cls(
            switch_commands=commands_in(switch),
            server_commands=commands_in(server),
            fields=masked | _fields_after("exact match or wildcard:", features),
            masked_fields=masked,
            settable_fields=_fields_after("supported on Set-Field:", features),
            columns=columns_of(json.loads(schema)),
            interface_types=frozenset(re.findall(r"[\w-]+", types)),
        )

    def shared_with(self, other: "Declared") -> "Declared":
        """Return what both sides declare. Where they word it differently, `other` decides."""
        return Declared(
            in_both(self.switch_commands, other.switch_commands),
            in_both(self.server_commands, other.server_commands),
            self.fields & other.fields,
            self.masked_fields & other.masked_fields,
            self.settable_fields & other.settable_fields,
            in_both(self.columns, other.columns),
            self.interface_types & other.interface_types,
        )


def answers_in(transcript: Transcript) -> list[str]:
    """Return the answers to a script of questions, or raise if one was not answered."""
    if transcript.breakdown:
        breakdown = transcript.breakdown
        raise FabricError(f"{breakdown.symptom}: {breakdown.log}")
    for answer in transcript.answers:
        if not answer.is_accepted:
            raise FabricError(f"a daemon does not say what it can do: {answer.text}")
    return [answer.text for answer in transcript.answers]


def in_both(
    mine: Mapping[_Name, _Meaning], theirs: Mapping[_Name, _Meaning]
) -> dict[_Name, _Meaning]:
    return {name: theirs[name] for name in sorted(theirs) if name in mine}


def commands_in(listing: str) -> dict[str, str]:
    """Read what `list-commands` prints: each command, with the usage of its arguments."""
    return dict(re.findall(r"^ +(\S+) *(.*)", listing, re.MULTILINE))


def _fields_after(heading: str, features: str) -> frozenset[str]:
    """Return the fields that table 0 lists on that line."""
    line = features.partition(heading)[2].partition("\n")[0]
    names = (name for word in line.split() for name in expand_braces(word))
    return frozenset(name.partition("...")[0] for name in names)


def expand_braces(word: str) -> list[str]:
    """Expand a word as a shell would: tun_{id,ipv6_{src,dst}} is three names."""

    def flattened(innermost: re.Match[str]) -> str:
        return ",".join(innermost[1] + ending for ending in innermost[2].split(","))

    while "{" in word:
        word = re.sub(r"(\w*)\{([^{}]*)\}", flattened, word)
    return word.split(",")
