"""Make each change by itself to a small network, and see how the daemons have handled it.

OVN handles most changes without computing all flows anew. It is slower if it stops doing so for
one, and wrong if it then has other flows than a full recompute gives.
"""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks.ovn import changes, chassis
from fabricbench.walks.ovn.changes import Change
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import SLOW_BY, SYNC, stale_rules
from fabricbench.walks.ovn.network import Network
from fabricbench.walks.ovn.recomputes import FORGET_RECOMPUTES, recomputes
from fabricbench.walks.steps import in_part

_ROWS_OF_A_TABLE = 2
_PAIRS_OF_A_SCRIPT = 20


def scripts(declared: OvnDeclared, random: Random) -> Iterator[Script]:
    network = Network(declared, _ROWS_OF_A_TABLE)
    pairs = [*chassis.changes(random), *changes.of_every_table(network, random)]
    opening = network.opening()
    for first in range(0, len(pairs), _PAIRS_OF_A_SCRIPT):
        steps: list[Step] = []
        for change, undoing in pairs[first : first + _PAIRS_OF_A_SCRIPT]:
            # What an undoing leaves stale is found after the next change.
            checked = [*_counted(change, declared), *stale_rules(change.description)]
            checked += _counted(undoing, declared)
            steps += in_part(change.description, checked)
        steps += in_part("the end", stale_rules("the last change is undone"))
        name = f'changes from "{steps[0].part}" on'
        yield Script(name, opening, tuple(steps), slow_by=SLOW_BY)


def _counted(change: Change, declared: OvnDeclared) -> list[Step]:
    counting = recomputes(change.description, declared.lesser_nodes)
    return [*FORGET_RECOMPUTES, *change.steps, SYNC, *counting]
