"""Delete a whole network while it is in use: table by table, and all at once again and again."""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks.ovn.deployment import SLOW_BY, SYNC, send, stale_rules
from fabricbench.walks.ovn.network import Network, updating, usual_row
from fabricbench.walks.ovn.samples import some_keys
from fabricbench.walks.steps import Operation, in_part

_CYCLES = 4


def scripts(network: Network, random: Random) -> Iterator[Script]:
    tables = [table for table in network.declared.tables if table != "NB_Global"]
    for name, setting in (("a network", []), ("a network with many options", tables)):
        steps = (*_options(network, setting, random), *_one_by_one(network, tables, random))
        yield Script(f"{name} that is deleted", network.opening(), steps, slow_by=SLOW_BY)

    deleting = [operation for table in tables for operation in _emptying(network, table)]
    cycle = (send(*deleting), SYNC, send(*network.filling()), SYNC, SYNC)
    name = "a network that comes and goes"
    yield Script(name, network.opening(), (), cycle, _CYCLES, slow_by=SLOW_BY)


def _options(network: Network, tables: list[str], random: Random) -> Iterator[Step]:
    for row in map(usual_row, tables):
        own = network.values_of(row)
        if options := some_keys(row.table, own, random):
            yield from in_part(f"options of {row.table}", [send(updating(row, options)), SYNC])


def _one_by_one(network: Network, tables: list[str], random: Random) -> Iterator[Step]:
    # Once these are gone, the other tables have no effect.
    holders = ["Logical_Router", "Logical_Switch"]
    others = [table for table in tables if table not in holders]
    # ovn-northd 23.03 hangs if a static binding outlasts its router.
    bindings = [table for table in others if table == "Static_MAC_Binding"]
    chosen = random.sample(others, len(others) // 2)
    for table in dict.fromkeys([*chosen, *bindings, *random.sample(holders, len(holders))]):
        deleting = send(*_emptying(network, table))
        yield from in_part(table, [deleting, SYNC, SYNC, *stale_rules(f"{table} is emptied")])


def _emptying(network: Network, table: str) -> Iterator[Operation]:
    """Delete all rows of a table, and first the references that would forbid that."""
    for referrer, column in network.declared.referring_to(table):
        if network.declared.columns[referrer, column].is_optional:
            yield {"op": "update", "table": referrer, "where": [], "row": {column: ["set", []]}}
    yield {"op": "delete", "table": table, "where": []}
