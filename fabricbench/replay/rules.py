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
# Each has the pattern of a use, the pattern of a definition, and the command that dumps those.
_DEFINITIONS = {
    "groups": (re.compile(r"\bgroup:(\d+)"), r"\bgroup_id=(\d+)", "dump-groups"),
    "meters": (re.compile(r"\bmeter:(\d+)"), r"\bmeter=(\d+)", "dump-meters"),
    "TLV fields": (re.compile(r"(?i)tun_metadata(\d+)"), r"tun_metadata(\d+)", "dump-tlv-map"),
}
_NAMED_TABLE = re.compile(r'(?<![a-z])table[=:]["A-Za-z]')
_TO_CONTROLLER = re.compile(r"\b(controller\(|CONTROLLER:)")
_MOST_LISTED = 200

_Place = tuple[Rules, int]
"""A place is an offset into the text of some rules."""


def without_state(flow: str) -> str:
    """Remove a flow's counters and timeouts, so that a twin keeps what the host had when dumped."""
    match, _, actions = flow.partition("#")[0].partition("actions=")
    words = match.replace(",", " ").split()
    kept = ",".join(word for word in words if not word.startswith(_STATE) and word not in _DEFAULTS)
    return f"{kept} actions={actions}".strip()


def resolve(host: Host) -> None:
    """Complete the host's rules and port numbers in place, and refuse rules that cannot load."""
    for bridge in host.bridges:
        if not bridge.tlv_map:
            bridge.tlv_map = inferred_tlv_map(f"{bridge.text('flows')}\n{bridge.text('groups')}")
            if bridge.tlv_map:
                host.inferred.setdefault("the TLV map, from the rules", []).append(bridge.name)
    faults: list[str] = []
    for bridge in host.bridges:
        faults += _PortNumbering(bridge).resolve()
    for bridge in host.bridges:
        faults += _missing_definitions(bridge)
    if faults:
        raise BadInput(". ".join(faults))
    for bridge in host.bridges:
        if bridge.gone:
            ports = [f"{number} of {bridge.name}" for number in bridge.gone]
            host.leave_out("ports that rules name and that were gone", *ports)
        if _TO_CONTROLLER.search(bridge.text("flows")):
            host.leave_out("answers to rules that call a controller", bridge.name)


class _PortNumbering:
    """This numbers a bridge's interfaces, and rewrites its rules to refer to them by number."""

    def __init__(self, bridge: HostBridge) -> None:
        self._bridge = bridge
        self._rules = {kind: rules for kind, rules in bridge.rules.items() if kind != "meters"}
        self._port_lists: dict[str, _Place] = {}
        """This has each list of ports as the rules write it, and where it first stands."""
        for rules in self._rules.values():
            for match in openflow.PORTS.finditer(rules.text):
                self._port_lists.setdefault(match["ports"], (rules, match.start()))
        self._used_ports: dict[str | int, _Place] = {}
        """This has each name or number in those lists, and where it first stands."""
        for port_list, place in self._port_lists.items():
            for _, port in openflow.parse_ports(port_list):
                if port:
                    self._used_ports.setdefault(port, place)

    def resolve(self) -> Iterator[str]:
        """Give every interface a number, and yield a message for each fault."""
        bridge = self._bridge
        used_numbers = {port for port in self._used_ports if isinstance(port, int)}
        used_names = [port for port in self._used_ports if isinstance(port, str)]
        dumped_numbers = {interface.number for interface in bridge.interfaces}
        if 0 in dumped_numbers:
            yield from self._faults_of_unknown_numbers(used_numbers - dumped_numbers)

        taken = used_numbers | dumped_numbers
        free_numbers = (number for number in count(1) if number not in taken)
        for interface in bridge.interfaces:
            interface.number = interface.number or next(free_numbers)
        absent = {name: next(free_numbers) for name in bridge.absent if name in self._used_ports}
        present_numbers = {interface.number for interface in bridge.interfaces}
        bridge.gone = sorted({*used_numbers, *absent.values()} - present_numbers)

        number_of = self._numbers_by_name(absent)
        if missing := [name for name in used_names if name not in number_of]:
            yield f"The rules of {bridge.name} name ports that it lacks: {self._listed(missing)}"
        elif used_names:
            self._replace_names(number_of)

    def _numbers_by_name(self, absent: dict[str, int]) -> dict[str, str]:
        """Return what to write for each name. A whole name wins over one that OpenFlow has cut."""
        whole = {interface.name: str(interface.number) for interface in self._bridge.interfaces}
        cut = {name[: openflow.LONGEST_PORT_NAME]: number for name, number in whole.items()}
        of_absent = {name: str(number) for name, number in absent.items()}
        return cut | whole | {self._bridge.name: "LOCAL"} | of_absent

    def _faults_of_unknown_numbers(self, numbers: set[int]) -> Iterator[str]:
        """Yield a message where the rules may mean an interface whose number was not dumped."""
        bridge = self._bridge
        advice = f"add what `ovs-ofctl show {bridge.name}` or `ovs-vsctl list Interface` prints"
        # In a dump with names, ovs-ofctl prints a number only for a port that is gone, or for
        # one whose name is not unique once it is cut.
        cut = {interface.name[: openflow.LONGEST_PORT_NAME] for interface in bridge.interfaces}
        if len(cut) == len(bridge.interfaces):
            for rules in self._rules.values():
                ports = openflow.ports_in(rules.text) if numbers else []
                if any(isinstance(port, str) for port in ports):
                    numbers = numbers - set(ports)
        if numbers:
            listed = self._listed(sorted(numbers))
            yield f"Nothing says which ports of {bridge.name} have the numbers {listed}: {advice}"
        for rules in self._rules.values():
            if match := _PORT_FROM_A_FIELD.search(rules.text):
                where = _where(rules, match.start())
                yield f"{where} takes a port's number from a field: {advice}"

    def _replace_names(self, number_of: dict[str, str]) -> None:
        numbered_lists = {}
        for port_list in self._port_lists:
            numbered_lists[port_list] = ",".join(
                number_of[port] if isinstance(port, str) and port in number_of else written
                for written, port in openflow.parse_ports(port_list)
            )

        def with_numbers(match: re.Match[str]) -> str:
            return match[1] + numbered_lists[match["ports"]]

        for kind, rules in self._rules.items():
            text = openflow.PORTS.sub(with_numbers, rules.text)
            self._bridge.rules[kind] = rules._replace(text=text)

    def _listed(self, ports: Sequence[str | int]) -> str:
        """List ports for a message, the first ones with the file and line that use them."""
        placed = [f"{port} ({_where(*self._used_ports[port])})" for port in ports[:_MOST_LISTED]]
        return ", ".join([*placed, *map(str, ports[_MOST_LISTED:])])


def _missing_definitions(bridge: HostBridge) -> Iterator[str]:
    """Yield a message for each table name, group, meter or TLV field that nothing defines."""
    for rules in bridge.rules.values():
        if match := _NAMED_TABLE.search(rules.text):
            yield f"{_where(rules, match.start())} calls a table by name: dump with --no-names"
    for kind, (use, definition, command) in _DEFINITIONS.items():
        defined = set(re.findall(definition, bridge.text(kind) or bridge.tlv_map))
        for rules in bridge.rules.values():
            missing = {
                used[1]: used.start() for used in use.finditer(rules.text) if used[1] not in defined
            }
            if missing:
                yield (
                    f"{_where(rules, min(missing.values()))}: {bridge.name} lacks the {kind} "
                    f"{', '.join(missing)}: add what `{ADVISED} {command} {bridge.name}` prints"
                )


def _where(rules: Rules, offset: int) -> str:
    """Return the file and the line from which the rule at that offset came."""
    file, lines = rules.origin
    index = rules.text.count("\n", 0, offset)
    return f"{file}, line {lines[index]}"
