"""What befalls a real OVN: changes pile up, values are wrong, and others delete its rows."""

from collections.abc import Iterator, Sequence
from random import Random

from fabricbench.model.scripts import Script, Signal, Step
from fabricbench.walks.garbling import garbled
from fabricbench.walks.ovn import changes, teardown
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import DAEMONS, SLOW_BY, SYNC, sbctl, send, stale_rules
from fabricbench.walks.ovn.network import Network, plugging, updating, usual_row
from fabricbench.walks.ovn.samples import sample, some_keys
from fabricbench.walks.steps import appctl, in_part, tool, vsctl

_PILES = 16
_CHANGES_OF_A_PILE = 5
_ROUNDS_OF_MISTAKES = 12
# Two of these tell when OVN has caught up. ovn-controller 26.03 dies if the third is made anew.
_NEVER_DELETED = ("SB_Global", "Chassis_Private", "Chassis_Template_Var")
_CAUGHT_UP = tool("ovn-nbctl --db=unix:nb.sock --wait=sb sync")
# What makes no sense may never reach the southbound database, so this does not wait for that.
# The chassis is spared it too, since releases of ovn-controller die of some of it.
_NORTHD_HAS_READ = appctl("-t ovn-northd status", times=3)


def scripts(declared: OvnDeclared, random: Random) -> Iterator[Script]:
    # ovn-northd 26.03 dies of a BFD session whose port is missing or has a wrong address.
    network = Network(declared.without("BFD"), size=2)
    for name, steps in (
        ("changes that pile up", _piles(network, random)),
        ("rows that are made anew", _renewals(network)),
        ("wrong values", _mistakes(network, random)),
        ("rows that clash", _clashes(network, random)),
        ("southbound rows that are deleted", _southbound_losses(network)),
        ("ports that are deleted", _chassis_losses()),
    ):
        yield Script(name, network.opening(), tuple(steps), slow_by=SLOW_BY)
    yield from teardown.scripts(network, random)


def _at_once(daemon: str, steps: Sequence[Step]) -> list[Step]:
    """Freeze a daemon during these steps, so that it meets them all in one round."""
    passed_on = [_CAUGHT_UP] if daemon == "ovn-controller" else []
    return [*_frozen(daemon, [*steps, *passed_on]), SYNC]


def _frozen(daemon: str, steps: Sequence[Step]) -> list[Step]:
    return [Signal(daemon, "STOP"), *steps, Signal(daemon, "CONT")]


def _piles(network: Network, random: Random) -> Iterator[Step]:
    """Make a few changes at once, and undo them at once. Most of a pile's are to one table."""
    pairs = list(changes.of_every_table(network, random))
    for number, first in enumerate(random.sample(range(len(pairs)), _PILES)):
        pile = pairs[first : first + _CHANGES_OF_A_PILE]
        daemon, what = DAEMONS[number % 2], f"{pile[0][0].description}, with other changes"
        doing = [step for change, _ in pile for step in change.steps]
        undoing = [step for _, change in reversed(pile) for step in change.steps]
        yield from in_part(
            what, [*_at_once(daemon, doing), *stale_rules(what), *_at_once(daemon, undoing)]
        )


def _renewals(network: Network) -> Iterator[Step]:
    """Delete a row of each table and add it again, while the chassis sees neither."""
    for table in network.declared.tables:
        for adding, deleting in list(changes.additions(network, table))[-1:]:
            renewing = [*deleting.steps, _CAUGHT_UP, *adding.steps]
            steps = [*adding.steps, SYNC, *_at_once("ovn-controller", renewing), *deleting.steps]
            yield from in_part(table, steps)
    yield from (SYNC, *stale_rules("rows were made anew"))


def _mistakes(network: Network, random: Random) -> Iterator[Step]:
    """In each round, garble one value of each table's usual row, and then put it back."""
    rows = list(map(usual_row, network.declared.tables))
    for number in range(1, _ROUNDS_OF_MISTAKES + 1):
        spoiling, mending = [], []
        for row in rows:
            own = network.values_of(row)
            values = {name: own[name] for name in sample(row) if name in own and name != "name"}
            values |= some_keys(row.table, own, random)
            if values:
                column = random.choice(list(values))
                spoiling.append(send(updating(row, {column: _garbled(values[column], random)})))
                mending.append(send(updating(row, {column: own[column]})))
        yield from in_part(f"round {number}", _briefly(spoiling, mending))


def _clashes(network: Network, random: Random) -> Iterator[Step]:
    """Give two rows of each table the same values, and then the same options."""
    for table in network.declared.tables:
        rows = network.rows_of(table)[:2]
        first = network.values_of(usual_row(table))
        alike = {name: first[name] for name in sample(usual_row(table)) if name in first}
        alike.pop("name", None)
        for values in filter(None, [alike, some_keys(table, first, random, share=1)]):
            spoiling = [send(updating(row, values)) for row in rows]
            mending = [
                send(updating(row, {name: network.values_of(row)[name] for name in values}))
                for row in rows
            ]
            yield from in_part(table, _briefly(spoiling, mending))


def _briefly(spoiling: Sequence[Step], mending: Sequence[Step]) -> list[Step]:
    """Let only ovn-northd meet what makes no sense, before it is mended."""
    steps = [*_frozen("ovn-northd", spoiling), _NORTHD_HAS_READ, *_frozen("ovn-northd", mending)]
    return _at_once("ovn-controller", steps)


def _garbled(value: object, random: Random) -> object:
    """Garble a string, each of a set's, or half of a map's. The server itself checks numbers."""
    if isinstance(value, str):
        return garbled(value, random)
    if isinstance(value, list):
        return list(dict.fromkeys(_garbled(item, random) for item in value))
    if isinstance(value, dict):
        return {key: random.choice([item, _garbled(item, random)]) for key, item in value.items()}
    return value


def _southbound_losses(network: Network) -> Iterator[Step]:
    """Empty each table. If it has a northbound namesake, a row of that goes at the same time."""
    for table in sorted(network.declared.southbound_tables.difference(_NEVER_DELETED)):
        steps: list[Step] = []
        losses: list[Step] = [sbctl(f"--all destroy {table}")]
        if table in network.declared.tables:
            adding, deleting = next(changes.additions(network, table))
            steps += [*adding.steps, SYNC]
            losses += deleting.steps
        yield from in_part(table, [*steps, *_at_once("ovn-northd", losses)])
    yield from stale_rules("southbound rows were deleted")


def _chassis_losses() -> Iterator[Step]:
    """Delete what ovn-controller has put into the switch's database, which it must put back."""
    for losing in (
        "clear Bridge br-int mirrors",
        "clear Bridge br-ex ports",
        "clear Bridge br-int ports",
        "clear Bridge br-int external_ids",
        "clear Open_vSwitch . datapaths",
    ):
        steps = [vsctl(losing), SYNC, plugging(1), plugging(2), SYNC, *stale_rules(f"`{losing}`")]
        yield from in_part(losing, steps)
