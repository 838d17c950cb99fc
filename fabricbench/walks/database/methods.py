"""Every method of the OVSDB protocol, as it is and with mistakes. The tools send only some."""

import json
import re
from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.database.work import insert, on_parent
from fabricbench.walks.garbling import garbled_json
from fabricbench.walks.steps import in_part

_MISTAKES_OF_A_CALL = 25
_EMPTY_REQUEST = re.compile(r'"Parent": \[(\{\})?\]')
_NO_TRANSACTION = "00000000-0000-0000-0000-000000000000"

_Call = tuple[str, list[object]]
"""A method and its parameters."""


def _monitored(*clauses: object) -> object:
    selected = {"initial": True, "insert": True, "delete": True, "modify": True}
    request = {"columns": ["name", "set_integer"], "select": selected}
    return {"Parent": [request | ({"where": list(clauses)} if clauses else {})], "Child": {}}


def _condition(*clauses: object) -> object:
    return {"Parent": [{"where": list(clauses)}]}


_CHANGE: _Call = (
    "transact",
    [schema.NAME, on_parent("mutate", mutations=[["set_integer", "insert", 1]])],
)
_CLAUSE = ["name", "==", "standing"]
_NEVER = on_parent("wait", columns=["name"], until="==", rows=[])

_CONVERSATIONS: dict[str, list[_Call]] = {
    "questions": [
        ("list_dbs", []),
        ("get_server_id", []),
        ("get_schema", [schema.NAME]),
        ("set_db_change_aware", [True]),
    ],
    "monitor": [("monitor", [schema.NAME, "a", _monitored()]), _CHANGE, ("monitor_cancel", ["a"])],
    "conditions": [
        ("monitor_cond", [schema.NAME, "a", _monitored(_CLAUSE)]),
        ("monitor_cond_change", ["a", "b", _condition(_CLAUSE, ["limited", "<", 5])]),
        _CHANGE,
        ("monitor_cond_change", ["b", "b", _condition(False)]),
    ],
    "history": [
        ("monitor_cond_since", [schema.NAME, "a", _monitored(_CLAUSE), _NO_TRANSACTION]),
        ("monitor_cond_change", ["a", "a", _condition(_CLAUSE)]),
    ],
    "locks": [
        ("lock", ["a"]),
        ("transact", [schema.NAME, {"op": "assert", "lock": "a"}]),
        ("unlock", ["a"]),
        ("steal", ["a"]),
    ],
    "waiting": [("transact", [schema.NAME, insert("Child", {}), _NEVER]), ("cancel", [0])],
    "converting": [("set_db_change_aware", [False]), ("convert", [schema.NAME, schema.of(2)])],
}


def script(random: Random) -> Script:
    """Have each conversation as it is, with each call twice, and with a mistake in each call."""
    steps: list[Step] = [work.standing("main")]
    for name, calls in _CONVERSATIONS.items():
        twice = [call for call in calls for _ in range(2)]
        variants = [calls, twice, *_with_a_mistake(calls, random)]
        steps += in_part(name, dict.fromkeys(map(_conversation, variants)))
    return Script("every method", STANDALONE, tuple(steps))


def _with_a_mistake(calls: list[_Call], random: Random) -> Iterator[list[_Call]]:
    """OVS 3.7 dies of a missing parameter and of an empty request, so no call has either."""
    for at, (method, parameters) in enumerate(calls):
        sizes = [len(str(parameter)) for parameter in parameters]
        for _ in range(_MISTAKES_OF_A_CALL if parameters else 0):
            wrong = list(parameters)
            (position,) = random.choices(range(len(wrong)), weights=sizes)
            wrong[position] = garbled_json(wrong[position], random)
            if not _EMPTY_REQUEST.search(json.dumps(wrong)):
                yield [*calls[:at], (method, wrong), *calls[at + 1 :]]


def _conversation(calls: list[_Call]) -> Command:
    messages = (
        {"id": None if method == "cancel" else number, "method": method, "params": parameters}
        for number, (method, parameters) in enumerate(calls)
    )
    text = "".join(json.dumps(message, separators=(",", ":")) for message in messages)
    return Command(("nc", "-NU", "main.sock"), input=text)
