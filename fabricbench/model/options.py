"""The table of a run's options.

Each field of `Options` is one row. pytest's options, each command's `--help`, the keys of
`fabricbench.toml` and the commands in reports all come from here. The values stay as they were
typed, since some can only be checked on the machine that measures. `plugin/read_plan.py` does that.
"""

from argparse import SUPPRESS
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from fabricbench.errors import BadInput
from fabricbench.model.arguments import Argument, ValueCount, values_of

Command = Literal["run", "gate", "compare", "bisect", "bisect-step", "calibrate", "selfcheck"]
Kind = Literal["switch", "value", "list", "repeatable"]
"""A switch takes no value. Repeated lists are joined, and a repeatable option keeps each value."""
ProjectKey = Literal["text", "path"]
"""What an option's key in `fabricbench.toml` holds. A path there starts at that file."""

_COMPARING: tuple[Command, ...] = ("run", "gate", "compare", "bisect", "bisect-step")
_RUNNING: tuple[Command, ...] = (*_COMPARING, "calibrate")
_MEASURING: tuple[Command, ...] = (*_RUNNING, "selfcheck")
_NEW_AGAINST_OLD: tuple[Command, ...] = ("run", "gate", "bisect", "bisect-step")
_WITH_OWN_SIDES: tuple[Command, ...] = ("run", "gate", "bisect-step")
_ONE_RUN: tuple[Command, ...] = ("run", "gate", "compare")


@dataclass(frozen=True)
class Option:
    """One row of the table."""

    flag: str
    kind: Kind
    metavar: str | None
    help: str | None
    """The option's sentence in `--help`. An option without one is not shown."""
    commands: tuple[Command, ...] = _RUNNING
    project_key: ProjectKey | None = None
    only_once: bool = False
    """Whether a second value is refused. Otherwise the last value counts."""
    instead_of_twice: str = ""
    """What to advise a user who gave a second value."""
    separator: str = ";"
    """What joins repeated lists."""

    @property
    def value_count(self) -> ValueCount:
        return 0 if self.kind == "switch" else None

    @property
    def argparse_settings(self) -> dict[str, Any]:
        """The keyword arguments with which argparse accepts the option and shows its help."""
        settings: dict[str, Any] = {"help": self.help or SUPPRESS}
        if self.kind == "switch":
            return settings | {"action": "store_true"}
        settings["metavar"] = self.metavar
        if self.kind == "repeatable":
            return settings | {"action": "append", "default": []}
        return settings


def _switch(flag: str, help: str, **traits: Any) -> Any:
    return field(default=False, metadata={"row": Option(flag, "switch", None, help, **traits)})


def _value(flag: str, metavar: str, help: str, **traits: Any) -> Any:
    return field(default=None, metadata={"row": Option(flag, "value", metavar, help, **traits)})


def _policy_file(flag: str, help: str) -> Any:
    return _value(
        flag,
        "FILE",
        help,
        # `compare` has these flags too, but takes several files for each.
        commands=(*_NEW_AGAINST_OLD, "calibrate"),
        project_key="path",
        only_once=True,
        instead_of_twice="join the files into one",
    )


def _list(flag: str, metavar: str, help: str, **traits: Any) -> Any:
    return field(default=None, metadata={"row": Option(flag, "list", metavar, help, **traits)})


def _repeatable(flag: str, metavar: str, help: str | None, **traits: Any) -> Any:
    return field(default=(), metadata={"row": Option(flag, "repeatable", metavar, help, **traits)})


@dataclass(frozen=True)
class Options:
    """The values of a run's options. One that was not given is None, False or empty."""

    # What is tested
    ovs: str | None = _value(
        "--ovs",
        "PREFIX",
        "the Open vSwitch to use: a prefix, packages, a build tree or git:REVISION",
        project_key="path",
        only_once=True,
    )
    ovn: str | None = _value(
        "--ovn", "PREFIX", "the OVN to use, given as for --ovs", project_key="path", only_once=True
    )
    kernel: str | None = _value(
        "--kernel",
        "KERNEL",
        "boot these packages, a build tree, git:REVISION or an installed version in a guest",
        project_key="path",
        only_once=True,
        instead_of_twice="join a kernel's several packages with commas",
    )
    tune: str | None = _value(
        "--tune",
        "SCRIPT",
        "run this in each namespace of every fabric",
        project_key="path",
        only_once=True,
        instead_of_twice="call them from one script, or rank them with `fabricbench compare`",
    )
    tune_timeout: str | None = _value(
        "--tune-timeout", "SECONDS", "the tune script's deadline (default: 30)", project_key="text"
    )
    sysctl: str | None = _policy_file("--sysctl", "give the node these settings, as in sysctl.d")
    nftables: str | None = _policy_file("--nftables", "give the node this firewall, as for nft -f")
    iptables: str | None = _policy_file(
        "--iptables", "give the node this firewall, as iptables-save prints it"
    )
    vpp: str | None = _value("--vpp", "PREFIX", "use the VPP under this prefix", only_once=True)
    cni: str | None = _value(
        "--cni",
        "FILE",
        "cni_network measures this .conflist or .conf",
        project_key="path",
        only_once=True,
    )
    cni_path: str | None = _list(
        "--cni-path", "DIRS", "folders with your CNI plugins, as in CNI_PATH", separator=":"
    )
    vm_kernel: str | None = _value(
        "--vm-kernel",
        "KERNEL",
        "the kernel of a fabric's VMs, given as for --kernel",
        only_once=True,
    )
    datapath: str | None = _value(
        "--datapath",
        "NAME",
        "the OVS datapath: auto (default), kernel or userspace",
        commands=_MEASURING,
        project_key="text",
    )
    clock: str | None = _value(
        "--clock",
        "NAME",
        "wall or instructions (default: instructions in a guest without KVM)",
        project_key="text",
    )

    # Builds from git
    repo: str | None = _value(
        "--repo",
        "DIR",
        "the git repository of git:REVISION (default: the one around here)",
        project_key="path",
        only_once=True,
    )
    build: str | None = _value(
        "--build",
        "COMMAND",
        "builds a revision in a copy of its tree, and may install into $PREFIX",
        project_key="path",
        only_once=True,
    )
    cache_size: str | None = _value(
        "--cache-size", "SIZE", "how much of the builds is kept (default: 20G)", project_key="text"
    )

    # An existing network, or a twin of a host
    between: str | None = _value(
        "--between",
        "A,B",
        "existing_network's ends: ssh://, docker:// or netns://",
        commands=(*_WITH_OWN_SIDES, "calibrate"),
        only_once=True,
    )
    addresses: str | None = _value(
        "--addresses",
        "A,B",
        "an address of each end of --between, if an end has several",
        commands=(*_WITH_OWN_SIDES, "calibrate"),
        only_once=True,
    )
    max_rate: str | None = _value(
        "--max-rate",
        "RATE",
        "the most to send between the ends of --between, such as 100M",
        commands=(*_WITH_OWN_SIDES, "calibrate"),
    )
    replay: str | None = _value(
        "--replay",
        "PATH",
        "test a twin of your own host, from its capture, northbound database or dumps",
        project_key="path",
        only_once=True,
    )
    from_port: str | None = _value(
        "--from",
        "PORT[,IP][,MAC]",
        "the port of --replay that sends, perhaps with its address and MAC",
        project_key="text",
        only_once=True,
    )
    to_port: str | None = _value(
        "--to",
        "PORT[,IP][,MAC]",
        "the port of --replay that receives, perhaps with its address and MAC",
        project_key="text",
        only_once=True,
    )

    # What it is compared with
    against: tuple[str, ...] = _repeatable(
        "--against",
        "KEY=VALUE",
        "the old side: self, or another kernel, ovs, ovn, vpp, cni, between, tune, sysctl, "
        "nftables or iptables",
        commands=_WITH_OWN_SIDES,
        project_key="path",
    )
    baseline: tuple[str, ...] = _repeatable(
        "--baseline",
        "FILE",
        "compare with an earlier results.json, or a folder of runs; repeat it for several",
        commands=("run",),
    )
    accepted: str | None = _value(
        "--accepted",
        "FILE",
        "the falls that a folder of --baseline runs may follow",
        commands=("run",),
        only_once=True,
        instead_of_twice="merge the files",
    )
    # `fabricbench compare` fills this in, and the command that repeats one of its tests has it.
    candidate: tuple[str, ...] = _repeatable("--candidate", "KEY=VALUE", None, commands=("run",))
    skip_if_same: bool = _switch(
        "--skip-if-same",
        "exit with 0, and measure nothing, if both sides turn out to hold the same programs",
        commands=("run", "gate"),
    )

    # What is measured
    metrics: str | None = _list(
        "--metrics",
        "LIST",
        "what to measure, such as tcp,udp,latency, or all; a wrong name lists the choices",
        commands=_MEASURING,
        project_key="text",
    )
    streams: str | None = _list(
        "--streams", "LIST", "numbers of TCP streams, such as 1,2,4 (default: 1)"
    )
    offloads: str | None = _list("--offloads", "LIST", "on, off or on,off (default: on)")
    directions: str | None = _list(
        "--directions", "LIST", "forward, reverse or all", project_key="text"
    )
    ip: str | None = _list(
        "--ip",
        "LIST",
        "the IP versions that are compared: 4, 6 or 4,6 (default)",
        commands=_COMPARING,
        project_key="text",
    )
    dport: str | None = _list(
        "--dport",
        "LIST",
        "the ports that must stay open and are measured, such as tcp/443,udp/53 or 8080 "
        "(default: from 5201 up)",
        project_key="text",
    )
    expect_open: str | None = _list(
        "--expect-open",
        "LIST",
        "what the change is meant to let through, by the names that a verdict prints",
        commands=_COMPARING,
        project_key="text",
    )
    expect_closed: str | None = _list(
        "--expect-closed",
        "LIST",
        "what the change is meant to shut out, by the names that a verdict prints",
        commands=_COMPARING,
        project_key="text",
    )
    traffic: str | None = _value(
        "--traffic",
        "SOURCE",
        "what sends the traffic: generator (default) or tools",
        commands=_MEASURING,
    )
    soak: str | None = _value(
        "--soak",
        "TIME",
        "also keep the new and old sides under load, such as for 10m",
        commands=_NEW_AGAINST_OLD,
        project_key="text",
    )
    profile: str | None = _value("--profile", "NAME", "smoke, quick (default) or published")

    # How it is judged
    tolerance: str | None = _value(
        "--tolerance",
        "5%",
        "the slowdown that a comparison allows",
        commands=(*_COMPARING, "selfcheck"),
        project_key="text",
    )
    limits: str | None = _value(
        "--limits",
        "FILE",
        "overrides for limits.toml",
        project_key="path",
        only_once=True,
        instead_of_twice="merge the files",
    )
    budget: str | None = _value(
        "--budget",
        "TIME",
        "the longest that a whole run may take, such as 5m",
        project_key="text",
    )
    precision: str | None = _value(
        "--precision", "2%", "sample until every interval is within that much", project_key="text"
    )
    seed: str | None = _value(
        "--seed",
        "NUMBER",
        "the seed of the walks' random choices; another number tries other rules and settings "
        "(default: 1)",
        commands=_NEW_AGAINST_OLD,
    )
    gate: bool = _switch(
        "--gate",
        "as in any comparison, an inconclusive verdict, a skip or nothing measured is red",
        commands=("run",),
    )
    keep_going: bool = _switch(
        "--keep-going",
        "measure everything, also after a check has failed",
        commands=("gate", "bisect", "bisect-step"),
    )

    # What comes out
    results: str | None = _value(
        "--results",
        "DIR",
        "a folder for the results (default: a new one in results/)",
        commands=(*_ONE_RUN, "bisect"),
    )
    label: tuple[str, ...] = _repeatable(
        "--label",
        "KEY=VALUE",
        "store this with the run",
        commands=(*_ONE_RUN, "bisect"),
        project_key="text",
    )
    explain: str | None = _value(
        "--explain",
        "WHEN",
        "say why the new side is slower: always, failures (default) or never",
        commands=("run", "gate", "bisect"),
        project_key="text",
    )
    plan: bool = _switch(
        "--plan",
        "print what would be measured and how long it should take, and measure nothing",
        commands=_ONE_RUN,
    )
    hold: bool = _switch(
        "--hold", "keep a failed fabric up, and say how to get into it", commands=_ONE_RUN
    )

    @classmethod
    def from_arguments(cls, arguments: Sequence[Argument]) -> Self:
        """Collect the arguments that are in the table, and ignore all others."""
        values: dict[str, Any] = {}
        for name, option in OPTIONS.items():
            uses = [argument for argument in arguments if argument.flag == option.flag]
            if not uses:
                continue
            if option.kind == "switch":
                values[name] = True
            elif option.kind == "list":
                values[name] = option.separator.join(values_of(option.flag, uses))
            elif option.kind == "repeatable":
                values[name] = tuple(use.values[0] for use in uses)
            else:
                values[name] = uses[-1].values[0]
        return cls(**values)

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> Self:
        """Take each option by its field's name, from JSON or from argparse, which have lists."""
        taken = {name: values[name] for name in OPTIONS}
        for name, option in OPTIONS.items():
            if option.kind == "repeatable":
                taken[name] = tuple(taken[name])
        return cls(**taken)

    @property
    def given(self) -> dict[str, Any]:
        """The value of each option that was given, by its field's name."""
        values = {name: getattr(self, name) for name in OPTIONS}
        return {name: value for name, value in values.items() if value not in (None, False, ())}

    @property
    def flags(self) -> set[str]:
        return {OPTIONS[name].flag for name in self.given}

    @property
    def arguments(self) -> list[Argument]:
        """The arguments that would give these values."""
        arguments = []
        for name, value in self.given.items():
            option = OPTIONS[name]
            if option.kind == "switch":
                arguments.append(Argument(option.flag))
            elif option.kind == "repeatable":
                arguments += [Argument(option.flag, (text,)) for text in value]
            else:
                arguments.append(Argument(option.flag, (value,)))
        return arguments

    def without(self, *flags: str) -> Self:
        kept = {
            name: value for name, value in self.given.items() if OPTIONS[name].flag not in flags
        }
        return type(self)(**kept)

    def over(self, defaults: Self) -> Self:
        """Return these options, with the default of each one that was not given."""
        return replace(defaults, **self.given)


OPTIONS: dict[str, Option] = {column.name: column.metadata["row"] for column in fields(Options)}
"""Each row of the table, by its field's name."""
VALUE_COUNTS = {option.flag: option.value_count for option in OPTIONS.values()}


def refuse_repeats(arguments: Sequence[Argument]) -> None:
    """Refuse a second file or target, which would otherwise replace the first without a word."""
    for option in OPTIONS.values():
        if option.only_once:
            require_once(option.flag, arguments, option.instead_of_twice)


def require_once(flag: str, arguments: Sequence[Argument], advice: str) -> None:
    times = len(values_of(flag, arguments))
    if times > 1:
        fault = f"{flag} is given {times} times, and takes one"
        raise BadInput(f"{fault}: {advice}" if advice else fault)
