"""Read what `perf script` prints: the stacks that it sampled, and the drops that it traced."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from fabricbench.formatting import one_line
from fabricbench.model.causes import DropSite
from fabricbench.model.evidence import Recording

KERNEL = "kernel"
KERNEL_SUFFIX = "_[k]"  # by which flamegraph.pl knows a function of the kernel

# An event's thread, process id, name and trace, and then its frames on indented lines.
_EVENT = re.compile(r"^(?!\t) *(.*?) +(-?\d+) +(cpu\S*|skb:kfree_skb): (.*)\n((?:\t.*\n)*)", re.M)
# A frame's address, symbol and file.
_FRAME = re.compile(r"\s*([0-9a-f]+) (.*) \((.*)\)")
# A drop's function and reason.
_DROP = re.compile(r"location=([^\s+]+)\S*(?: \[\w+\])?(?: reason: (\S+))?")
_IN_OVS = re.compile(r"\[openvswitch\]|location=(ovs_|do_execute_actions|clone_execute|do_output)")
# These are numbered from 1, in the order of the kernel's net/openvswitch/drop.h.
_OVS_DROP_REASONS = (
    "LAST_ACTION",
    "ACTION_ERROR",
    "EXPLICIT",
    "EXPLICIT_WITH_ERROR",
    "METER",
    "RECURSION_LIMIT",
    "DEFERRED_LIMIT",
    "FRAG_L2_TOO_LONG",
    "FRAG_INVALID_PROTO",
    "CONNTRACK",
    "IP_TTL",
)
_FILES_OF_THE_KERNEL = ("kernel.", "vmlinux", "kcore", "kallsyms", "unknown")
_WHERE_PERF_STARTS_TIMERS = "finish_task_switch"  # each time that a task gets a core
_TRACING_FUNCTIONS = ("perf_trace_", "perf_tp_event")
_UNLOCKS = re.compile(r"_raw_\w+_unlock|__local_bh_enable")
_COMPILERS_SUFFIX = re.compile(r"(\.(constprop|isra|part|cold|llvm)(\.\d+)?)+$|@.*")


class Frame(NamedTuple):
    """One function on a stack."""

    name: str
    """A function without a symbol is named after its file, in brackets."""
    file: str
    """`KERNEL`, or the name of a module, a program or a library."""
    is_kernel: bool
    has_symbol: bool = True


class Stack(NamedTuple):
    """The functions that a thread was in when it was sampled, the innermost first."""

    thread: str
    """The thread's role, such as `sender`, or else its name without a trailing number."""
    frames: tuple[Frame, ...]

    @property
    def function(self) -> Frame:
        """Return the function that the sample counts for, which is the innermost but for unlocks.

        A timer cannot interrupt code that holds a lock, so the unlocking gets that code's samples.
        """
        for frame in self.frames:
            if not _UNLOCKS.match(frame.name):
                return frame
        return self.frames[0]

    @property
    def is_work(self) -> bool:
        """Tell whether the sample is of the fabric's work, and not of what perf itself costs."""
        if not self.frames:
            return False
        is_tracing = any(frame.name.startswith(_TRACING_FUNCTIONS) for frame in self.frames)
        return not is_tracing and self.function.name != _WHERE_PERF_STARTS_TIMERS

    @property
    def folded(self) -> tuple[str, ...]:
        """Return the thread and its functions, the outermost first, as flamegraph.pl names them."""
        names = [self.thread]
        for frame in reversed(self.frames):
            names.append(frame.name + KERNEL_SUFFIX if frame.is_kernel else frame.name)
        return tuple(name.replace(";", ":") for name in names)


@dataclass
class Samples:
    """How often perf met each stack, and each site of a drop."""

    stacks: Counter[Stack] = field(default_factory=Counter)
    drops: Counter[DropSite] = field(default_factory=Counter)


def parse(recording: Recording) -> Samples:
    """Count the stacks and drops of a recording. Stacks from outside the fabric are left out."""
    samples = Samples()
    for thread, pid, event, trace, frames in _EVENT.findall(recording.script):
        if event == "skb:kfree_skb":
            site = _parse_drop(trace)
            if site:
                samples.drops[site] += 1
            continue
        unnumbered_thread = one_line(thread).rstrip("0123456789") or thread
        role = recording.roles.get(int(pid), unnumbered_thread)
        if not role:
            continue
        stack = Stack(role, _parse_frames(frames))
        if stack.is_work:
            samples.stacks[stack] += 1
    return samples


def _parse_drop(trace: str) -> DropSite | None:
    """Return the reason and the function in a trace of the event `skb:kfree_skb`."""
    drop = _DROP.search(trace)
    if not drop:
        return None
    location, reason = drop.groups()
    function = None if location.startswith("0x") else _plain_name(location)
    if not reason or not re.fullmatch(r"0x[0-9a-f]{5,}", reason):
        return DropSite(reason, function)
    # A module's reason is printed as a number, whose upper half differs between kernels.
    code = int(reason, 16) & 0xFFFF
    if _IN_OVS.search(trace) and 1 <= code <= len(_OVS_DROP_REASONS):
        return DropSite(f"OVS_DROP_{_OVS_DROP_REASONS[code - 1]}", function)
    return DropSite(code, function)


def _parse_frames(lines: str) -> tuple[Frame, ...]:
    """Return a stack's frames, up to the first one outside the kernel.

    Few programs keep frame pointers, so perf makes up the callers of that one.
    """
    frames = []
    for line in lines.splitlines():
        frame = _parse_frame(line)
        if not frame:
            continue
        frames.append(frame)
        if not frame.is_kernel:
            break
    return tuple(frames)


@cache
def _parse_frame(line: str) -> Frame | None:
    parts = _FRAME.fullmatch(line)
    if not parts:
        return None
    address, symbol, path = parts.groups()
    is_kernel = int(address, 16) >> 63 == 1  # the kernel has the upper half of the addresses
    file = one_line(path.rpartition("/")[2].strip("[]").partition(".ko")[0])
    if is_kernel and file.startswith(_FILES_OF_THE_KERNEL):
        file = KERNEL
    if symbol == "[unknown]":
        return Frame(f"[{file}]", file, is_kernel, has_symbol=False)
    return Frame(_plain_name(symbol), file, is_kernel)


def _plain_name(symbol: str) -> str:
    """Return a function's name without what the compiler adds, such as `.isra.0`."""
    return one_line(_COMPILERS_SUFFIX.sub("", symbol))
