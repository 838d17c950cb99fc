"""A diagnosis in words: its cause, what was observed, and what could not be read."""

from collections.abc import Sequence
from typing import assert_never

from fabricbench.formatting import number, one_line, some
from fabricbench.model import causes
from fabricbench.model.evidence import Missing, Obstacle
from fabricbench.model.results import Diagnosis, FlameGraph
from fabricbench.model.topics import Topic
from fabricbench.report import changed_settings, wording

_MOST_OBSERVED = 6
_MOST_COUNTERS = 3  # in one observation
_MOST_IN_A_NOTE = 12

TOPICS = {
    Topic.OVS_CONNTRACK: "OVS's connection tracking",
    Topic.CONNTRACK: "connection tracking",
    Topic.NFTABLES: "nftables",
    Topic.IPTABLES: "iptables",
    Topic.BRIDGE_NETFILTER: "the bridge's netfilter",
    Topic.OVS_SLOW_PATH: "OVS's slow path",
    Topic.OVS_METERS: "OVS's meters",
    Topic.CHECKSUMS: "checksums",
    Topic.SEGMENTATION: "segmentation",
    Topic.FRAGMENTS: "fragments",
    Topic.QUEUEING: "queueing",
    Topic.LISTEN_QUEUE: "the queue of a listener",
    Topic.PORT_SEARCH: "the search for a free port",
    Topic.TCP_WINDOW: "TCP's window",
    Topic.EXPIRY: "neighbours and caches that expire",
    Topic.MULTICAST: "multicast and broadcast",
    Topic.MARKED_PACKETS: "marked packets",
    Topic.OTHER_PROGRAMS: "other programs",
    Topic.BUSY_LINKS: "links that never rest",
    Topic.OVS: "Open vSwitch",
    Topic.LINUX_BRIDGE: "the Linux bridge",
    Topic.COPYING: "copying",
    Topic.PACKET_SOCKETS: "packet sockets",
    Topic.TCP: "TCP",
    Topic.UDP: "UDP",
    Topic.IP: "IP and routing",
    Topic.DEVICES: "the devices",
    Topic.SCHEDULER: "the scheduler",
    Topic.POLLING: "polling",
    Topic.REST_OF_KERNEL: "the rest of the kernel",
}
OBSTACLES = {
    Obstacle.PERF_DID_NOT_START: "There is no profile, and no drop reasons: {}",
    Obstacle.PROFILE_UNREADABLE: "perf cannot read its profile: {}",
    Obstacle.NO_DROP_TRACEPOINT: (
        "There are no drop reasons: the tracepoint skb:kfree_skb needs root, and a kernel with "
        "CONFIG_EVENT_TRACING"
    ),
    Obstacle.KERNEL_SYMBOLS_HIDDEN: (
        "There is no profile: the kernel hides its symbols. It needs root and CAP_SYSLOG"
    ),
    Obstacle.NO_SYMBOLS: "{} has no symbols: install its debug package, or use an unstripped build",
    Obstacle.SETTINGS_UNREADABLE: "Some settings were not read: {}",
    Obstacle.NO_KERNEL_CONFIGURATION: "The kernels' options were not compared: there is no {}",
    Obstacle.OUT_OF_TIME: "--budget left no time for the whole diagnosis",
    Obstacle.CUT_SHORT: "The diagnosis was cut short: {}",
}
_COUNTS = {
    "loss": "share of packets lost",
    "slow_connections": "connections that took over 0.2 s",
    "failed_connections": "connections that failed",
    "interface_drops": "drops at interfaces",
    "socket_drops": "drops at sockets",
    "upcalls": "OVS upcalls",
    "lost_upcalls": "lost OVS upcalls",
}
# For each kind of item: how many of them a counter's rise is given for, and that amount in words.
_AMOUNTS = {"operation": (1, "a turn"), "byte": (1e9, "per GB"), "second": (1, "per second")}


def diagnosis_of(explanation: causes.Explanation) -> Diagnosis:
    """Return the explanation in words, as `results.json` stores it."""
    functions = []
    for observed in explanation.observed:
        if isinstance(observed, causes.BlamedPart):
            functions += [function.name for function in observed.functions]
    versions = [of_reason(version) for version in explanation.versions]
    settings = [changed_settings.in_full(setting) for setting in explanation.settings]
    return Diagnosis(
        test=explanation.test,
        fabric=explanation.fabric,
        inferred=of_cause(explanation.cause) if explanation.cause else "",
        observed=_most_telling_lines(explanation),
        missing=_missing_lines(explanation.missing),
        functions=functions,
        settings=versions + settings,
        counters=[of_observed(counter) for counter in explanation.counters],
        flame_graphs=[
            FlameGraph(_traffic(flames.sent), list(flames.boxes), dict(flames.files))
            for flames in explanation.flames
        ],
        seconds=round(explanation.seconds, 1),
    )


def of_side_differences(note: causes.SideDifferences) -> str:
    """Return the note that says how the sides of a comparison differ, or that they do not."""
    differences = [of_reason(version) for version in note.versions]
    differences += [changed_settings.briefly(setting) for setting in note.settings]
    unread = "".join(f" {line}." for line in _missing_lines(note.missing))
    if differences:
        listed = some(differences, _MOST_IN_A_NOTE, "; ")
        return f"New differs from old on {note.fabric} in {listed}.{unread}"
    return (
        f"The change may have done nothing: on {note.fabric}, new and old do not differ in "
        f"any version or setting that can be read.{unread}"
    )


def of_reason(reason: causes.Reason, old: str = "was") -> str:
    """Return a line such as `retransmits: 310, was 2`. `old` is the word before the old value."""
    match reason:
        case causes.ChangedFact():
            return f"{reason.key}: {reason.new}, {old} {reason.old}"
        case causes.GrownProgram():
            held, held_before = number(reason.new_megabytes), number(reason.old_megabytes)
            return f"{one_line(reason.name)} holds {held} MB, {old} {held_before}"
        case causes.ChangedCount():
            label = _COUNTS.get(reason.name, reason.name)
        case causes.ChangedCpuCost():
            label = f"{reason.role} CPU ns per {reason.item}".lstrip()
    return f"{label}: {number(reason.new)}, {old} {number(reason.old)}"


def of_cause(cause: causes.Cause) -> str:
    """Return the likely cause as a clause, such as `the likely cause is in nftables`."""
    if isinstance(cause, causes.SettingCause):
        return f"the likely cause is {changed_settings.title(cause.setting)}; {_grounds(cause)}"
    versions = " and ".join(version.key for version in cause.versions)
    if isinstance(cause, causes.UnlocatedCause):
        if versions:
            return f"the cause is likely in the new {versions}, and nothing says where"
        return "nothing that was read points to a cause"
    clause = f"the likely cause is in {_place_in_the_stack(cause.topic)}"
    if versions:
        return f"{clause}, which the new {versions} does differently"
    if cause.topic is Topic.OVS_SLOW_PATH:  # OVS does not report that switch as a setting
        return f"{clause}: megaflows may be off, so that each new flow needs an upcall"
    return clause


def of_observed(observed: causes.Observed) -> str:
    """Return one observation as a line."""
    match observed:
        case causes.ChangedFact() | causes.GrownProgram():
            return of_reason(observed)
        case causes.ChangedSetting():
            return changed_settings.briefly(observed)
        case causes.ChangedCounts():
            counts = sorted(of_reason(count) for count in observed.counts)
            return f"{_traffic(observed.sent)}: {'; '.join(counts)}"
        case causes.ChangedDrops():
            return _drops(observed)
        case causes.ChangedCounters():
            return _counters(observed)
        case causes.FullerTable():
            return _fuller_table(observed)
        case causes.BlamedPart():
            return _blamed_part(observed)
        case causes.NothingBlamed():
            return _nothing_blamed(observed)
        case _:
            assert_never(observed)


def _most_telling_lines(explanation: causes.Explanation) -> list[str]:
    """Return the first observations, and a last line on what is not among them."""
    lines = [of_observed(observed) for observed in explanation.observed[:_MOST_OBSERVED]]
    left_out = len(explanation.observed) - len(lines)
    sides_differ = explanation.versions or explanation.settings
    if explanation.were_settings_compared and not sides_differ:
        lines.append("no version or setting differs")
    elif left_out:
        lines.append(f"{left_out} more, in the lists of report.html")
    return lines


def _missing_lines(all_missing: Sequence[Missing]) -> list[str]:
    """Return a line for each thing that could not be read, without repeats."""
    lines = [OBSTACLES[missing.obstacle].format(missing.detail) for missing in all_missing]
    return list(dict.fromkeys(one_line(line) for line in lines))


def _grounds(cause: causes.SettingCause) -> str:
    """Return what speaks for a setting as the cause."""
    grounds = []
    if cause.drops_packets:
        grounds.append("packets are dropped there")
    if cause.measured_topic:
        grounds.append(f"the measurements point to {TOPICS[cause.measured_topic]}")
    if grounds:
        return ", and ".join(grounds)
    if cause.fits_failed_traffic:
        return "the traffic that failed is the kind to feel it"
    if cause.is_only_difference:
        return "no other setting differs"
    return "no measurement singles it out, so this is a guess"


def _traffic(sent: causes.Sent) -> str:
    if isinstance(sent, causes.TrafficCheck):
        return "the traffic check"
    return wording.traffic(sent.metric, sent.form, sent.direction, sent.ip)


def _place_in_the_stack(place: Topic | causes.Program | causes.MemoryOf) -> str:
    if isinstance(place, causes.Program):
        return f"the program {one_line(place.name)}"
    if isinstance(place, causes.MemoryOf):
        return f"the memory of {one_line(place.program)}"
    return TOPICS[place]


def _amount_of(item: str) -> tuple[float, str]:
    """Return how many items a counter's rise is given for, and words such as `per GB`."""
    if not item:
        return 1, "in all"
    return _AMOUNTS.get(item, (1000, f"per 1,000 {item}s"))


def _new_and_old_rise(new: float, old: float, item: str) -> str:
    """Return two rises, such as `250, was 1.00`, for the amount in which the item is counted."""
    if not item:
        return f"{new:,.0f}, was {old:,.0f}"
    items, _ = _amount_of(item)
    return f"{number(new * items)}, was {number(old * items)}"


def _drops(drops: causes.ChangedDrops) -> str:
    reason, function = drops.site
    if isinstance(reason, int):
        reason = f"a module's reason {reason}"
    site = f"{reason or 'no reason'} in {function or 'the kernel'}"
    _, amount = _amount_of(drops.item)
    counts = _new_and_old_rise(drops.new, drops.old, drops.item)
    return one_line(f"{_traffic(drops.sent)}, drops {amount}: {site} {counts}")


def _counters(counters: causes.ChangedCounters) -> str:
    rises = []
    for counter, new, old in counters.rises:
        name = f"OVS {counter.name}" if counter.source == "ovs" else counter.name
        rises.append(f"{name} {_new_and_old_rise(new, old, counters.item)} (in {counter.place})")
    _, amount = _amount_of(counters.item)
    listed = some(rises, _MOST_COUNTERS, "; ")
    return one_line(f"{_traffic(counters.sent)}, counters {amount}: {listed}")


def _fuller_table(fuller: causes.FullerTable) -> str:
    held = f"{fuller.entries:,}"
    if fuller.capacity:
        held += f" of {fuller.capacity:,}"
    line = (
        f"after {_traffic(fuller.sent)}, {fuller.table.name} holds {held} entries, "
        f"was {fuller.old_entries:,} (in {fuller.table.place})"
    )
    if fuller.connections:
        new_connections, old_connections = fuller.connections
        new = number(fuller.entries / new_connections)
        old = number(fuller.old_entries / old_connections)
        line += f"; {new} for each connection, was {old}"
    return one_line(line)


def _blamed_part(blamed: causes.BlamedPart) -> str:
    functions = []
    for function in blamed.functions:
        name = f"{function.name} ({function.file})" if function.has_symbol else function.name
        under = f" under {function.caller}" if function.caller else ""
        functions.append(f"{name}{under} {function.share:.0%}")
    part = _place_in_the_stack(blamed.part)
    blame = f"{blamed.share:.0%} of the slowdown is in {part}: {', '.join(functions)}"
    if blamed.cost:
        return f"{_cost_while_profiled(blamed.sent, blamed.cost)}; {blame}"
    return f"in {_traffic(blamed.sent)}, {blame}"


def _nothing_blamed(profile: causes.NothingBlamed) -> str:
    cost = _cost_while_profiled(profile.sent, profile.cost)
    line = f"{cost}; no function stands out from the noise"
    if profile.is_mostly_waiting:
        line += ", and the time is lost outside the fabric's processes"
    return line


def _cost_while_profiled(sent: causes.Sent, cost: causes.CpuCost) -> str:
    opening = f"while profiled, {_traffic(sent)} takes"
    if not cost.item:
        ratio = cost.new / max(cost.old, cost.new / 1000)  # the old side may have no sample
        return f"{opening} {ratio:.2f} times the old side's CPU for its work"
    if cost.new >= 1e6:
        unit, nanoseconds = "ms", 1e6
    elif cost.new >= 1e3:
        unit, nanoseconds = "µs", 1e3
    else:
        unit, nanoseconds = "ns", 1
    new, old = number(cost.new / nanoseconds), number(cost.old / nanoseconds)
    return f"{opening} {new} {unit} of CPU for each {cost.item}, was {old}"
