"""Make dumped rules fit for a twin: no state, ports as numbers, and nothing missing."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge, Rules
from fabricbench.replay.ofctl_command import ADVISED
from fabricbench.replay.tlv_map import inferred_tlv_map
from fabricbench.topology import openflow

_STATE = (
    *("duration=", "n_packets=", "n_bytes=", "n_offload_", "idle_age=", "hard_age="),
    *("idle_timeout=", "hard_timeout=", "reset_counts", "send_flow_rem"),
)
_DEFAULTS = ("cookie=0x0", "table=0")
_PORT_FROM_A_FIELD = re.compile(
    r"\boutput(?:_reg)?[:(](?:NXM_NX_X*REG|OXM_OF_PKT_REG|x*reg\d)"
    r"|\b(?:load:(?!0(?:x0+)?->)\w+|move:(?!\w+_IN_PORT)[^,]+)->\w+_IN_PORT"
)
_NEEDED = {
    "groups": (re.compile(r"\bgroup:(\d+)"), r"\bgroup_id=(\d+)", "dump-groups"),
    "meters": (re.compile(r"\bmeter:(\d+)"), r"\bmeter=(\d+)", "dump-meters"),
    "TLV fields": (re.compile(r"(?i)tun_metadata(\d+)"), r"tun_metadata(\d+)", "dump-tlv-map"),
}
_NAMED_TABLE = re.compile(r'(?<![a-z])table[=:]["A-Za-z]')
_TO_CONTROLLER = re.compile(r"\b(controller\(|CONTROLLER:)")
_MOST_LISTED = 200


def without_state(flow: str) -> str:
    """Its counters go, and its timeouts: a twin keeps what the host had at that moment."""
    match, _, actions = flow.partition("#")[0].partition("actions=")
    words = match.replace(",", " ").split()
    kept = ",".join(k for k in words if not k.startswith(_STATE) and k not in _DEFAULTS)
    return f"{kept} actions={actions}".strip()


def resolve(host: Host) -> None:
    for bridge in host.bridges:
        if not bridge.tlv_map:
            bridge.tlv_map = inferred_tlv_map(f"{bridge.text('flows')}\n{bridge.text('groups')}")
            if bridge.tlv_map:
                host.inferred.setdefault("the TLV map, from the rules", []).append(bridge.name)
    faults = [fault for bridge in host.bridges for fault in _Ports(bridge).resolve()]
    faults += [fault for bridge in host.bridges for fault in _lacking(bridge)]
    if faults:
        raise BadInput(". ".join(faults))
    for bridge in host.bridges:
        if bridge.gone:
            host.leave_out("ports that rules name and that were gone", *_on(bridge, bridge.gone))
        if _TO_CONTROLLER.search(bridge.text("flows")):
            host.leave_out("answers to rules that call a controller", bridge.name)


class _Ports:
    def __init__(self, bridge: HostBridge) -> None:
        self._bridge = bridge
        self._rules = {k: own for k, own in bridge.rules.items() if k != "meters"}
        self._written: dict[str, tuple[Rules, int]] = {}
        for own in self._rules.values():
            for found in openflow.PORTS.finditer(own.text):
                self._written.setdefault(found["ports"], (own, found.start()))
        self._named: dict[str | int, tuple[Rules, int]] = {}
        for text, place in self._written.items():
            for _, port in openflow.parse_ports(text):
                if port:
                    self._named.setdefault(port, place)

    def resolve(self) -> Iterator[str]:
        """Gives every interface a number, and yields what is wrong."""
        bridge, interfaces = self._bridge, self._bridge.interfaces
        numbers = {each for each in self._named if isinstance(each, int)}
        if not all(each.number for each in interfaces):
            yield from self._unknown_numbers(numbers - {each.number for each in interfaces})
        taken = numbers | {each.number for each in interfaces}
        free = (each for each in count(1) if each not in taken)
        for each in interfaces:
            each.number = each.number or next(free)
        known = {each.name[: openflow.LONGEST_PORT_NAME]: str(each.number) for each in interfaces}
        known |= {each.name: str(each.number) for each in interfaces} | {bridge.name: "LOCAL"}
        absent = {each: next(free) for each in bridge.absent if each in self._named}
        known |= {name: str(number) for name, number in absent.items()}
        bridge.gone = sorted({*numbers, *absent.values()} - {each.number for each in interfaces})
        if missing := [k for k in self._named if isinstance(k, str) and k not in known]:
            yield f"The rules of {bridge.name} name ports that it lacks: {self._listed(missing)}"
        elif len(numbers) < len(self._named):
            self._renumber(known)

    def _unknown_numbers(self, numbers: set[int]) -> Iterator[str]:
        """Among names, ovs-ofctl prints a number only for a port that is gone, or whose name is
        not unique once it is cut."""
        bridge = self._bridge
        advice = f"add what `ovs-ofctl show {bridge.name}` or `ovs-vsctl list Interface` prints"
        cut = {each.name[: openflow.LONGEST_PORT_NAME] for each in bridge.interfaces}
        if len(cut) == len(bridge.interfaces):
            for own in self._rules.values():
                ports = openflow.ports_in(own.text) if numbers else []
                if any(isinstance(each, str) for each in ports):
                    numbers = numbers - set(ports)
        if numbers:
            listed = self._listed(sorted(numbers))
            yield f"Nothing says which ports of {bridge.name} have the numbers {listed}: {advice}"
        for own in self._rules.values():
            if found := _PORT_FROM_A_FIELD.search(own.text):
                where = _where(own, found.start())
                yield f"{where} takes a port's number from a field: {advice}"

    def _renumber(self, known: dict[str, str]) -> None:
        numbered = {
            text: ",".join(
                known.get(port, same) if isinstance(port, str) else same
                for same, port in openflow.parse_ports(text)
            )
            for text in self._written
        }
        for kind, own in self._rules.items():
            text = openflow.PORTS.sub(lambda k: k[1] + numbered[k["ports"]], own.text)
            self._bridge.rules[kind] = own._replace(text=text)

    def _listed(self, ports: Sequence[str | int]) -> str:
        some = [f"{each} ({_where(*self._named[each])})" for each in ports[:_MOST_LISTED]]
        return ", ".join([*some, *map(str, ports[_MOST_LISTED:])])


def _lacking(bridge: HostBridge) -> Iterator[str]:
    for own in bridge.rules.values():
        if found := _NAMED_TABLE.search(own.text):
            yield f"{_where(own, found.start())} calls a table by name: dump with --no-names"
    for kind, (use, definition, command) in _NEEDED.items():
        known = set(re.findall(definition, bridge.text(kind) or bridge.tlv_map))
        for own in bridge.rules.values():
            missing = {k[1]: k.start() for k in use.finditer(own.text) if k[1] not in known}
            if missing:
                yield (
                    f"{_where(own, min(missing.values()))}: {bridge.name} lacks the {kind} "
                    f"{', '.join(missing)}: add what `{ADVISED} {command} {bridge.name}` prints"
                )


def _where(own: Rules, offset: int) -> str:
    file, lines = own.origin
    return f"{file}, line {lines[own.text.count(chr(10), 0, offset)]}"


def _on(bridge: HostBridge, numbers: list[int]) -> Iterator[str]:
    return (f"{each} of {bridge.name}" for each in numbers)
