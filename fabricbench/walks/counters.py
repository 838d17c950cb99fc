"""The daemons' own counts of their work, which are read at the end of every script."""

from collections.abc import Iterator
from dataclasses import replace

from fabricbench.model.findings import Detector
from fabricbench.model.scripts import SWITCH, Command, Gauge, Script, Start
from fabricbench.walks.bridges import rules_held, seconds_pass
from fabricbench.walks.steps import appctl

_Counters = dict[str, tuple[Detector, str]]
"""Each coverage counter, with the detector that judges it and what it counts."""

_OF_EVERY_DAEMON: _Counters = {"util_xalloc": ("work", "allocations")}
# Most other counters follow the rounds of a main loop, whose number depends on the machine.
_BY_PROGRAM: dict[str, _Counters] = {
    SWITCH: {
        "bridge_reconfigure": ("count", "reconfigurations"),
        "rev_reconfigure": ("count", "revalidations for a change of settings"),
        "rev_port_toggled": ("count", "revalidations for a change of a port"),
        "xlate_actions": ("work", "translations"),
    },
    "ovn-controller": {"consider_logical_flow": ("work", "translations of logical flows")},
}

# A revalidator hands in its counts once a second, and each step of the clock wakes it.
_OF_A_SWITCH = (seconds_pass(4, steps=2), rules_held("at the end"))


def with_counters(script: Script) -> Script:
    """Return the script with closing steps that read the counters of its opening's daemons."""
    daemons = [step for step in script.opening if isinstance(step, Start)]
    has_switch = any(daemon.name == SWITCH for daemon in daemons)
    readings = [reading for daemon in daemons for reading in _readings(daemon)]
    return replace(script, closing=(*(_OF_A_SWITCH if has_switch else ()), *readings))


def _readings(daemon: Start) -> Iterator[Command]:
    counters = _BY_PROGRAM.get(daemon.argv[0], {}) | _OF_EVERY_DAEMON
    for counter, (detector, what) in counters.items():
        gauge = Gauge(detector, f"{what} in {daemon.name}", r"(\d+)")
        yield appctl(f"-t {daemon.name} coverage/read-counter {counter}", gauge)
