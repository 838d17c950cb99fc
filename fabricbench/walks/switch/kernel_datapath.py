"""Pipelines, connections and commands once more, with br0 on the kernel datapath.

A bridge on the dummy datapath keeps the ports that take packets, and passes those on through veths.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import rule, start, tool, vsctl
from fabricbench.walks.switch import commands, connections, pipelines
from fabricbench.walks.switch.packets import PACKETS

_DATAPATH = "system@ovs-system"
_PORT_NUMBERS = (1, 2, 3)
_DUMMY_PORTS = tuple(map(bridges.port, _PORT_NUMBERS))
# These would load a module into the machine's kernel, as tunnels would.
_NEEDS_A_MODULE = re.compile(r"alg=|dpctl/add-(if|dp)")
_ABOUT_THE_DATAPATH = ("dpctl/", "dpif/", "upcall/", "revalidator/", "ofproto/detrace")


def _wired(number: int) -> Iterator[Step]:
    """Join the dummy port of that number to the port of br0 that has it too."""
    yield tool(f"ip link add inner{number} type veth peer outer{number}")
    for end in ("inner", "outer"):
        yield tool(f"ip link set {end}{number} addrgenmode none")  # or it would send packets
        yield tool(f"ip link set {end}{number} up")
    yield bridges.interface(f"inner{number}", f"ofport_request={number}")
    yield bridges.interface(f"outer{number}", f"ofport_request={10 + number}", "wires")
    yield bridges.port(number, "wires")
    yield rule(f"in_port={number},actions=output:{10 + number}", "wires")


_OPENING = (
    *bridges.EMPTY_DATABASE,
    start("ovs-vswitchd --enable-dummy"),
    *bridges.STEADYING,
    vsctl("add-br br0", "set Bridge br0 datapath_type=system fail_mode=secure"),
    bridges.bridge("wires"),
    *(step for number in _PORT_NUMBERS for step in _wired(number)),
)


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    usual = (
        *pipelines.generated(declared, random, surroundings=["plain"]),
        *connections.scripts(declared, random),
        _commands(declared, random),
    )
    for script in usual:
        steps, cycle = _for_the_kernel(script.steps), _for_the_kernel(script.cycle)
        yield replace(script, opening=_OPENING, steps=steps, cycle=cycle, is_paced=True, slow_by=2)


def _commands(declared: Declared, random: Random) -> Script:
    """Run each command that is about a datapath, beside cached flows and tracked connections."""
    every_command = commands.with_arguments(declared, random)
    steps = (
        rule("priority=0,actions=output:2"),
        rule("ip,actions=ct(commit,zone=5),output:2"),
        *(bridges.receive(1, packet.text) for packet in PACKETS.values()),
        *(command for command in every_command if command.part.startswith(_ABOUT_THE_DATAPATH)),
    )
    return Script("commands", (), steps)


def _for_the_kernel(steps: Iterable[Step]) -> tuple[Step, ...]:
    commands = (step for step in steps if isinstance(step, Command) and step not in _DUMMY_PORTS)
    return tuple(
        _naming_the_datapath(command)
        for command in commands
        if not (command.is_trace or _NEEDS_A_MODULE.search(" ".join(command.argv)))
    )


def _naming_the_datapath(command: Command) -> Command:
    """Put the kernel's datapath after the options of a command of dpctl, since there are two."""
    program, name, *arguments = command.argv
    if not name.startswith("dpctl/"):
        return command
    options = [word for word in arguments if word.startswith("-")]
    others = [word for word in arguments if word not in (*options, bridges.DATAPATH)]
    return replace(command, argv=(program, name, *options, _DATAPATH, *others))
