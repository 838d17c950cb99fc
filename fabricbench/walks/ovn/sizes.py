"""Add a row to every table at once and delete it: beside many rows, and again and again.

This shows what the changes cost in a large network, and the memory that they leave behind.
"""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from fabricbench.model.scripts import Command, Gauge, Script, Step
from fabricbench.walks.ovn import changes
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import LOGICAL_FLOWS, OPENFLOW_RULES, RESTARTS, SLOW_BY, SYNC
from fabricbench.walks.ovn.network import Network, plugging, unplugging
from fabricbench.walks.steps import in_part

_MANY_ROWS = 40
_CYCLES = 5
_TOTALS = (LOGICAL_FLOWS, OPENFLOW_RULES)


def scripts(declared: OvnDeclared, random: Random) -> Iterator[Script]:
    large = Network(declared, _MANY_ROWS)
    restarting = in_part("restarts", [*RESTARTS, SYNC])
    steps = (*_TOTALS, *_adding_and_deleting(large, random), *restarting)
    yield Script("a large network", large.opening(), steps, slow_by=SLOW_BY)

    small = Network(declared, size=2)
    yield Script("one more row", small.opening(), tuple(_one_more_row(small)), slow_by=SLOW_BY)
    replugging = in_part("a pod", [unplugging(1), SYNC, plugging(1), SYNC])
    cycle = (*_adding_and_deleting(small, random), *replugging)
    yield Script("rows that come and go", small.opening(), (), cycle, _CYCLES, slow_by=SLOW_BY)


def _one_more_row(network: Network) -> Iterator[Step]:
    """Count the flows that a row adds. A network's total would hide one more for each pod."""
    for table in network.declared.tables:
        in_its_first_place = list(changes.additions(network, table))[:2][-1:]
        for adding, _ in in_its_first_place:
            counting = [_rise_of(total, adding.description) for total in _TOTALS]
            yield from in_part(table, [*counting, *adding.steps, SYNC, SYNC, *counting])


def _rise_of(total: Command, after: str) -> Command:
    assert total.gauge
    subject = f"more {total.gauge.subject} after {after}"
    return replace(total, gauge=Gauge("flows", subject, total.gauge.pattern, is_a_rise=True))


def _adding_and_deleting(network: Network, random: Random) -> Iterator[Step]:
    """Add a row to each table, in one of the places that it can have. Then delete them all."""
    pairs_by_table = (list(changes.additions(network, table)) for table in network.declared.tables)
    chosen = [random.choice(pairs) for pairs in pairs_by_table if pairs]
    for change, _ in chosen:
        yield from in_part(change.description, change.steps)
    yield SYNC
    for change, undoing in reversed(chosen):
        yield from in_part(change.description, undoing.steps)
    yield SYNC
