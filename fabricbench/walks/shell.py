"""Write a script for a shell, so that anyone can run it without fabricbench."""

import re
import shlex
from collections.abc import Iterator, Sequence

from fabricbench.model.findings import Detector
from fabricbench.model.scripts import (
    NUMBER,
    OVN_SCHEMAS,
    Command,
    Script,
    Signal,
    Start,
    Step,
    in_batches,
    is_configuration,
    is_flow_mod,
)
from fabricbench.walks.detectors import ANY_BREAKDOWN, Key, reads

_PREAMBLE = (
    "# Run this as root, by: unshare --net --pid --fork --mount-proc sh FILE",
    'cd "$(mktemp -d)"; export OVS_RUNDIR="$PWD" OVS_LOGDIR="$PWD" OVS_DBDIR="$PWD"',
)
_PREAMBLE_OF_OVN = (
    'export OVN_RUNDIR="$PWD" OVN_SYSCONFDIR="$PWD"',
    ': "${OVN_SCHEMAS:=$(dirname "$(command -v ovn-northd)")/../share/ovn}"',
)
_VARIABLE = re.compile(f"({re.escape(NUMBER)}|{re.escape(OVN_SCHEMAS)})")
_WATCHERS: dict[Detector, str] = {
    "leak": "LD_PRELOAD=liblsan.so.0 LSAN_OPTIONS=fast_unwind_on_malloc=0:log_path=leaks ",
    "sent": "strace -D -f -qq -A -o sent -e trace=sendto -e signal=none -s 0 ",
}
"""These words go before the daemon whose figure a script is to show."""
# This has glibc spoil new and freed blocks, as the heap meter does.
_SPOILING_BLOCKS = "export GLIBC_TUNABLES=glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"
_OF_CPU_TIME = ("scaling", "cpu", "tool_cpu")
_SHOWING_CPU_TIME = (
    'cpu_time() { awk \'{printf "%s %s s, ", $2, ($14 + $15 + $16 + $17) / 100} END {print ""}\' '
    "/proc/[0-9]*/stat; }  # that of sh includes the tools"
)


def for_shell(script: Script, key: Key) -> tuple[str, ...]:
    """Return the lines of a shell script, which ends by showing that figure."""
    opening = list(_lines(script.opening, key))
    has_ovn = any(OVN_SCHEMAS in line for line in opening)
    lines = [*_PREAMBLE, *(_PREAMBLE_OF_OVN if has_ovn else ())]
    if key.detector in _OF_CPU_TIME:
        lines.append(_SHOWING_CPU_TIME)
    if key.detector == "breakdown":
        lines.append(_SPOILING_BLOCKS)
    lines += [*opening, "", *_lines(script.steps, key)]
    pid = f"$(cat {shlex.quote(key.subject)}.pid)"
    if script.cycle:
        lines.append(f"for cycle in $(seq {script.cycles}); do")
        lines += [f"  {line}" for line in _lines(script.cycle, key)]
        if key.detector == "growth":
            lines.append(f'  grep RssAnon "/proc/{pid}/status"  # more cycles show it better')
        if key.detector == "descriptors":
            lines.append(f'  ls "/proc/{pid}/fd" | wc -l')
        lines.append("done")
    if any(reads(step, key) for step in script.closing):
        lines += _lines(script.closing, key)

    if key.detector == "leak":
        lines.append(f"pid={pid}; {_joined(['ovs-appctl', '-t', key.subject, 'exit'])}")
        lines.append('while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done; cat "leaks.$pid"')
    elif key.detector == "sent":
        lines.append("awk '/= [0-9]+$/ {bytes += $NF} END {print bytes}' sent")
    elif key.detector == "heap":
        lines.append(f'grep VmHWM "/proc/{pid}/status"')
    elif key.detector in _OF_CPU_TIME:
        lines.append("cpu_time")
    return tuple(lines)


def as_typed(step: Step) -> str:
    """Return one step as one line."""
    return "; ".join(_lines([step], ANY_BREAKDOWN))


def _lines(steps: Sequence[Step], key: Key) -> Iterator[str]:
    """Yield the lines of these steps, with what it takes to watch that figure."""
    for batch in in_batches(steps):
        if key.detector in _OF_CPU_TIME and reads(batch[0], key):
            yield "cpu_time"
        commands = [step for step in batch if isinstance(step, Command)]
        if commands and is_configuration(commands[0]):
            yield from _of_configuration(commands)
            continue
        for step in batch:
            if isinstance(step, Start):
                watcher = _WATCHERS.get(key.detector, "") if key.subject == step.name else ""
                yield f"{watcher}{_joined(step.whole_argv)} --detach --no-chdir -vconsole:off"
            elif isinstance(step, Signal):
                yield f'kill -{step.signal} "$(cat {shlex.quote(step.name)}.pid)"'
            else:
                yield _of_command(step)


def _of_configuration(commands: Sequence[Command]) -> Iterator[str]:
    """Yield one run of ovs-vsctl, since the switch would otherwise see the states in between."""
    parts = []
    for command in commands:
        words = _joined(command.argv[1:])
        if command.times > 1:
            words = f"$({_for_each_number(command)}; do echo {words}; done)"
        parts.append(words)
    yield from ("ovs-vsctl " + " \\\n  ".join(parts)).splitlines()


def _of_command(command: Command) -> str:
    line = _joined(command.argv)
    if command.times > 1 and is_flow_mod(command):
        *tool, _, bridge, text = command.argv
        adding = _joined([*tool, "add-flows", bridge, "-"])
        return f"{_for_each_number(command)}; do echo {_joined([text])}; done | {adding}"
    if command.times > 1:
        return f"{_for_each_number(command)}; do {line}; done > /dev/null"
    if command.until:
        return f"until {line} 2>&1 | grep -qP {shlex.quote(command.until)}; do sleep 0.1; done"
    if command.input:
        return f"printf %s {shlex.quote(command.input)} | {line}"
    if command.output_file:
        return f"{line} > {shlex.quote(command.output_file)}"
    return f"{line}  # {command.gauge.subject}" if command.gauge else line


def _for_each_number(command: Command) -> str:
    return f"for n in $(seq {command.numbers[0]} {command.numbers[-1]})"


def _joined(argv: Sequence[str]) -> str:
    """Quote each word, and name a daemon's socket as it must be."""
    words = list(map(_quoted, argv))
    if tuple(argv[:2]) == ("ovs-appctl", "-t") and not argv[2].startswith(("ovs", "ovn")):
        words[2] = f'"$PWD"/{words[2]}.ctl'
    return " ".join(words)


def _quoted(word: str) -> str:
    """Quote a word, but leave our variables in it to the shell."""
    pieces = filter(None, _VARIABLE.split(word))
    quoted = (f'"{each}"' if _VARIABLE.fullmatch(each) else shlex.quote(each) for each in pieces)
    return "".join(quoted) or "''"
