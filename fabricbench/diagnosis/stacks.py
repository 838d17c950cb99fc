"""Read what `perf script` prints: the stacks that it sampled, and the drops that it traced."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from fabricbench.diagnosis.finding import one_line
from fabricbench.model.evidence import Recording

KERNEL = "kernel"
_EVENT = re.compile(r"^(?!\t) *(.*?) +(-?\d+) +(cpu\S*|skb:kfree_skb): (.*)\n((?:\t.*\n)*)", re.M)
_FRAME = re.compile(r"\s*([0-9a-f]+) (.*) \((.*)\)")
_DROP = re.compile(r"location=([^\s+]+)\S*(?: \[\w+\])?(?: reason: (\S+))?")
_IN_OVS = re.compile(r"\[openvswitch\]|location=(ovs_|do_execute_actions|clone_execute|do_output)")
# In the order of the kernel's net/openvswitch/drop.h.
_OVS_DROPS = (
    *("LAST_ACTION", "ACTION_ERROR", "EXPLICIT", "EXPLICIT_WITH_ERROR", "METER"),
    *("RECURSION_LIMIT", "DEFERRED_LIMIT", "FRAG_L2_TOO_LONG", "FRAG_INVALID_PROTO"),
    *("CONNTRACK", "IP_TTL"),
)
_PERFS_OWN = "finish_task_switch"  # where it starts its timers, each time a task gets a core
_TRACING = ("perf_trace_", "perf_tp_event")
_UNLOCKS = re.compile(r"_raw_\w+_unlock|__local_bh_enable")
_MADE_BY_COMPILER = re.compile(r"(\.(constprop|isra|part|cold|llvm)(\.\d+)?)+$|@.*")


class Frame(NamedTuple):
    name: str
    """For a function without a symbol, the file that holds it, in brackets."""
    where: str
    """`KERNEL`, or the name of a module or a file."""
    is_kernel: bool


class Stack(NamedTuple):
    thread: str
    frames: tuple[Frame, ...]
    """From the innermost."""

    @property
    def function(self) -> Frame:
        """A timer cannot interrupt what holds a lock, so the unlocking gets that code's samples."""
        return next((k for k in self.frames if not _UNLOCKS.match(k.name)), self.frames[0])

    @property
    def is_work(self) -> bool:
        is_tracing = any(each.name.startswith(_TRACING) for each in self.frames)
        return bool(self.frames) and not is_tracing and self.function.name != _PERFS_OWN

    @property
    def folded(self) -> list[str]:
        names = [each.name + "_[k]" * each.is_kernel for each in reversed(self.frames)]
        return [each.replace(";", ":") for each in (self.thread, *names)]


@dataclass
class Samples:
    stacks: Counter[Stack] = field(default_factory=Counter)
    drops: Counter[str] = field(default_factory=Counter)


def parse(recording: Recording) -> Samples:
    found = Samples()
    for thread, pid, event, trace, frames in _EVENT.findall(recording.script):
        role = recording.roles.get(int(pid), one_line(thread).rstrip("0123456789") or thread)
        if event == "skb:kfree_skb":
            if drop := _DROP.search(trace):
                place = "the kernel" if drop[1].startswith("0x") else _plain(drop[1])
                found.drops[f"{_reason(drop[2], trace)} in {place}"] += 1
        elif role and (stack := Stack(role, _frames(frames))).is_work:
            found.stacks[stack] += 1
    return found


def _reason(printed: str | None, trace: str) -> str:
    """A module's is a number, whose upper half differs between kernels."""
    if printed and (found := re.fullmatch(r"0x[0-9a-f]{5,}", printed)):
        code, is_of_ovs = int(found[0], 16) & 0xFFFF, _IN_OVS.search(trace)
        if is_of_ovs and 0 < code <= len(_OVS_DROPS):
            return f"OVS_DROP_{_OVS_DROPS[code - 1]}"
        return f"a module's reason {code}"
    return printed or "no reason"


def _frames(printed: str) -> tuple[Frame, ...]:
    """Up to the first in a program. Few keep frame pointers, so the rest would be made up."""
    frames = []
    for frame in filter(None, map(_frame, printed.splitlines())):
        frames.append(frame)
        if not frame.is_kernel:
            break
    return tuple(frames)


@cache
def _frame(line: str) -> Frame | None:
    if not (parts := _FRAME.fullmatch(line)):
        return None
    address, name, file = parts.groups()
    is_kernel = int(address, 16) >> 63 == 1
    where = one_line(file.rpartition("/")[2].strip("[]").partition(".ko")[0])
    if is_kernel and where.startswith(("kernel.", "vmlinux", "kcore", "kallsyms", "unknown")):
        where = KERNEL
    return Frame(f"[{where}]" if name == "[unknown]" else _plain(name), where, is_kernel)


def _plain(symbol: str) -> str:
    return one_line(_MADE_BY_COMPILER.sub("", symbol))
