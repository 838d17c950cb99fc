"""The other walks' commands, with a mistake in them, with numbers at their limits, and twice."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.database import deployments, work
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.declared import Declared
from fabricbench.walks.garbling import garbled, garbled_frame, garbled_json, with_extremes
from fabricbench.walks.steps import in_part, ofctl, rule, tool, vsctl
from fabricbench.walks.switch import commands, notations, openflow, settings, tunnels
from fabricbench.walks.switch.actions import ACTIONS
from fabricbench.walks.switch.control_frames import CONTROL_FRAMES
from fabricbench.walks.switch.frames import UDP, WAYS, udp
from fabricbench.walks.switch.furnished import FURNITURE, TRAFFIC, features_on, multicast_frames
from fabricbench.walks.switch.packets import PACKETS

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
    for number in (0, 1):  # each has another spanning tree protocol
        features = in_part("features", features_on(number))
        steps = (*FURNITURE, *features, bridges.DEBUG_LOGGING, *_wrong_frames(random))
        yield Script(f"wrong frames {number + 1}", bridges.EMPTY_SWITCH, steps)
    yield Script("wrong transactions", STANDALONE, tuple(_wrong_transactions(random)))
    yield Script("extreme actions", notations.OPENING, tuple(_extreme_actions()))
    yield Script("extreme messages", notations.OPENING, tuple(_extreme_messages(random)))
    yield _doing_all_twice(next(deployments.scripts(declared, random)))
    yield _doing_all_twice(openflow.in_version(15, random))


def _doing_all_twice(script: Script) -> Script:
    """The second time, a command finds that there is nothing to do, or that it comes too late."""
    steps = []
    for step in script.steps:
        # Of two tools that detach under one name, the second would not start.
        is_repeated = isinstance(step, Command) and step.times == 1 and "--detach" not in step.argv
        steps += [step, step] if is_repeated else [step]
    return replace(script, name=f"{script.name}, with each command twice", steps=tuple(steps))


def _extreme_actions() -> Iterator[Step]:
    for trace in notations.traced_actions(ports=["1"]):
        *words, actions = trace.argv
        if "push_mpls" not in actions:  # OVS 3.7 aborts on another Ethernet type
            yield from (Command((*words, text), part=actions) for text in with_extremes(actions))


def _extreme_messages(random: Random) -> Iterator[Step]:
    """Add each kind of group with each of its numbers at a limit, and send some other messages."""
    sending = bridges.receive(1, PACKETS["tcp"].text)
    for action in ACTIONS:
        if action.template == "group:{id}":
            group = action.group.format(out="LOCAL")
            for text in (group, *with_extremes(group)):
                changing = ofctl(f"--may-create mod-group br0 group_id=1,{text}")
                steps = [changing, rule("actions=group:1"), sending]
                yield from in_part(group, steps)
    for line in chain.from_iterable(openflow.MESSAGES.values()):
        if not line.startswith("ping"):  # which would ask for gigabytes
            variants = list(with_extremes(line))
            chosen = random.sample(variants, min(len(variants), _MISTAKES_OF_A_COMMAND))
            yield from in_part(line, map(ofctl, chosen))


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


def _wrong_frames(random: Random) -> Iterator[Step]:
    """Send garbled frames to a port that has every protocol on, and LACP's to a bond's member."""
    frames = [*CONTROL_FRAMES.items(), *(("multicast", frame) for frame in multicast_frames())]
    frames += [("UDP", way.frame(UDP, udp(1234, 80))) for way in WAYS]
    yield from in_part("LACP", [vsctl("set Port bond2 lacp=passive")])
    for name, frame in frames:
        # A longer frame has more to get wrong.
        wrong = [garbled_frame(frame, random) for _ in range(len(frame) // 6)]
        sending = [bridges.receive(6 if name == "LACP" else 1, each) for each in (frame, *wrong)]
        yield from in_part(name, [*sending, bridges.seconds_pass(1)])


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
