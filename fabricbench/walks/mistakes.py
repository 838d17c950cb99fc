"""The commands, rules, settings and transactions of the other walks, each with a mistake in it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.database import work
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.declared import Declared
from fabricbench.walks.garbling import garbled, garbled_json
from fabricbench.walks.steps import in_part, tool, vsctl
from fabricbench.walks.switch import commands, notations, settings, tunnels
from fabricbench.walks.switch.furnished import FURNITURE, TRAFFIC, features_on

_MISTAKES_OF_A_COMMAND = 3
_MISTAKES_OF_A_TUNNEL = 4
# After a negative interval, the switch spins on its stopped clock.
_WRONG_SETTINGS = ("0", "x", "")


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    furnished = (*FURNITURE, *in_part("features", features_on(1)), *in_part("traffic", TRAFFIC))
    wrong = _with_wrong_arguments(commands.with_arguments(declared, random), random)
    yield Script("wrong commands", bridges.EMPTY_SWITCH, (*furnished, *wrong))
    for script in notations.scripts(declared):
        wrong = _with_wrong_arguments(script.steps, random)
        yield Script(f"{script.name}, with mistakes", script.opening, tuple(wrong))
    steps = (*furnished, *_wrong_tunnels(random), *_wrong_settings(declared))
    yield Script("wrong settings", bridges.EMPTY_SWITCH, steps)
    yield Script("wrong transactions", STANDALONE, tuple(_wrong_transactions(random)))


def _with_wrong_arguments(steps: Iterable[Step], random: Random) -> Iterator[Step]:
    """Yield each command of ovs-appctl that has arguments, with one of them garbled."""
    sound = (step for step in steps if isinstance(step, Command) and step.argv[0] == "ovs-appctl")
    for command in dict.fromkeys(sound):
        program, name, *arguments = command.argv
        for _ in range(_MISTAKES_OF_A_COMMAND if arguments else 0):
            words = list(arguments)
            (at,) = random.choices(range(len(words)), weights=[len(word) for word in words])
            words[at] = garbled(words[at], random)
            yield replace(command, argv=(program, name, *words), part=name)


def _wrong_tunnels(random: Random) -> Iterator[Step]:
    """Add tunnels that each have a wrong option. From OVS 3.6, a tool that waited would fail."""
    words = ["ovs-vsctl", "--no-wait"]
    for number, (kind, _, options) in enumerate(_MISTAKES_OF_A_TUNNEL * tunnels.KINDS):
        pairs = [f"remote_ip=172.16.1.{number}", "local_ip=172.16.0.1", *options.split()]
        key, _, value = pairs.pop(random.randrange(len(pairs))).partition("=")
        pairs.append(f"{key}={json.dumps(garbled(value, random))}")
        words += ["--", "add-port", "br0", f"wrong{number}", "tag=4000"]
        words += ["--", "set", "Interface", f"wrong{number}", f"type={kind}"]
        words += [f"options:{pair}" for pair in pairs]
    applying = vsctl("set Bridge br0 other_config:dp-desc=tunnels")
    yield from in_part("tunnels", [Command(tuple(words)), applying, tool("ovs-vsctl show")])


def _wrong_settings(declared: Declared) -> Iterator[Step]:
    """Give all keys that are not switches the same wrong value, beside traffic."""
    keys = {
        setting._replace(value=""): None
        for setting in settings.of_keys(declared)
        if isinstance(setting.value, str) and setting.value not in ("true", "false")
    }
    for value in _WRONG_SETTINGS:
        changes = [settings.changing(setting, value) for setting in keys]
        yield from in_part(f"all are {value!r}", [*changes, *TRAFFIC, bridges.seconds_pass(2)])


def _wrong_transactions(random: Random) -> Iterator[Step]:
    """Send each transaction as it is, after a few in which one operation has a mistake."""
    yield work.standing("main")
    yield work.monitoring("main", "monitor-cond-since")
    for step in work.everything("main", random):
        # A `wait` that had lost its timeout would never end.
        if isinstance(step, Command) and step.part != "refusals":
            _, *operations = json.loads(step.argv[-1])
            for _ in range(2 * _MISTAKES_OF_A_COMMAND):
                at = random.randrange(len(operations))
                wrong = [*operations[:at], garbled_json(operations[at], random)]
                yield replace(work.send("main", *wrong), part=step.part)
            yield step
