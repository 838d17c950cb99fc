"""Choose or join a bridge's dumps into the one that a twin loads, or say what is missing."""

import re
from collections import defaultdict

from fabricbench.errors import BadInput
from fabricbench.formatting import ranges
from fabricbench.replay.dump_reader import Dump
from fabricbench.replay.ofctl_command import ADVISED

_TABLE_OF_A_RULE = re.compile(r"(?:cookie=\w+,)?table=(\d+)")
_NEXT_TABLE = re.compile(r"\bgoto_table:(\d+)|\bresubmit\([^,()]*,(\d+)|\bct\([^()]*\btable=(\d+)")


def without_faults(dumps: list[Dump]) -> list[Dump]:
    """Return the dumps that are whole. A command that failed does no harm if another worked."""
    if whole := [dump for dump in dumps if not dump.fault]:
        return whole
    raise _refusal(dumps[-1])


def best_of(dumps: list[Dump], is_sosreport: bool) -> Dump:
    """Return the dump in the newest OpenFlow, which says the most. The others must agree with it.

    A sosreport's need not agree. They are of one host, whose rules may change as they are taken.
    """
    best = max(dumps, key=lambda dump: (bool(dump.rules), dump.version))
    for other in dumps:
        if other is best or is_sosreport or not other.rules:
            continue
        is_reworded = other.version != best.version and len(other.rules) == len(best.rules)
        if not is_reworded and set(other.rules) != set(best.rules):
            raise BadInput(
                f"{best.where} and {other.where} start different dumps of the {best.kind} of "
                f"{best.bridge}: keep one, or name each file after its bridge"
            )
    return best


def flows_of(dumps: list[Dump], is_sosreport: bool) -> Dump:
    """Return a dump of all the bridge's flows, or one that is joined from those of its tables."""
    usable = without_faults(dumps)
    of_all_tables = [dump for dump in usable if not (dump.command and dump.command.is_by_table)]
    if any(dump.rules for dump in usable):
        of_all_tables = [dump for dump in of_all_tables if dump.rules]
    if of_all_tables and (is_sosreport or not _have_a_table_each(of_all_tables)):
        return best_of(of_all_tables, is_sosreport)
    by_table = defaultdict(list)
    for dump in usable:
        for table in _tables_of(dump):
            by_table[table].append(dump)
    for dump in dumps:
        asked_table = dump.command.table if dump.command else None
        if dump.fault and asked_table is not None and asked_table not in by_table:
            raise _refusal(dump)
    chosen = list(
        dict.fromkeys(best_of(same_table, is_sosreport) for same_table in by_table.values())
    )
    _require_every_table(usable[0], chosen, set(by_table))
    return _joined(usable[0], chosen)


def _refusal(dump: Dump) -> BadInput:
    return BadInput(
        f"{dump.fault}. Add the file from `{ADVISED} dump-{dump.kind} {dump.bridge} > "
        f"{dump.bridge}.{dump.kind}`"
    )


def _have_a_table_each(dumps: list[Dump]) -> bool:
    """Tell whether the dumps are files of one table each, saved without their commands."""
    tables = [_tables_of(dump) for dump in dumps if not dump.command]
    if len(tables) < len(dumps) or any(len(in_one_dump) > 1 for in_one_dump in tables):
        return False
    are_named_so = all("table" in dump.file.rpartition("/")[2] for dump in dumps)
    return are_named_so or len(set().union(*tables)) > 1


def _tables_of(dump: Dump) -> set[int]:
    """Return the table that a dump's command asked for, or else the tables of its rules."""
    if dump.command and dump.command.table is not None:
        return {dump.command.table}
    matches = map(_TABLE_OF_A_RULE.match, dump.rules)
    return {int(match[1]) if match else 0 for match in matches}


def _require_every_table(first: Dump, dumps: list[Dump], dumped: set[int]) -> None:
    """Refuse dumps that lack a table which packets reach, since a twin would drop them there."""
    why_needed = {0: f"{first.file}: packets start in table 0"}
    for dump in dumps:
        for rule, line in zip(dump.rules, dump.lines, strict=True):
            for jump in _NEXT_TABLE.finditer(rule):
                table = int(jump[jump.lastindex or 0])
                why_needed.setdefault(table, f"{dump.file}, line {line} leads to table {table}")
    if missing := sorted(why_needed.keys() - dumped):
        raise BadInput(
            f"{why_needed[missing[0]]}, and no dump of {first.bridge} has the tables "
            f"{ranges(missing)}: add what `{ADVISED} dump-flows {first.bridge}` prints"
        )


def _joined(first: Dump, dumps: list[Dump]) -> Dump:
    """Join dumps into one. Each rule keeps its line, and a message names all of the files."""
    files = " or ".join(dict.fromkeys(dump.file for dump in dumps))
    whole = Dump("flows", files, first.bridge, first.line)
    whole.version = min(dump.version for dump in dumps)
    for dump in dumps:
        whole.rules += dump.rules
        whole.lines += dump.lines
    return whole
