"""Read --dport, --expect-open and --expect-closed."""

import ipaddress
import re

from fabricbench.errors import BadInput
from fabricbench.model.options import Options
from fabricbench.model.reachability import (
    LISTED_SOURCES,
    NUMBERED,
    PROTOCOLS,
    USUAL_SOURCE,
    Expectations,
    Name,
)
from fabricbench.model.workloads import FAMILIES
from fabricbench.plugin import option_values as values

_MOST_PORTS = 16
_LAST_PORT = 65535
# Docker and firewalld write the protocol after the port, so that is taken too.
_PORT_OF_ONE_PROTOCOL = re.compile(r"\b(tcp|udp)\s*[/:]\s*([^\s,;]*)|([^\s,;]+)\s*/\s*(tcp|udp)\b")
_TRAFFIC = re.compile(rf"(?:({'|'.join(PROTOCOLS)})|ipv(?=[46]$))([46])?(?:/(.*))?")
_PATH = re.compile(r"[a-z]\w*")


def read_ports(options: Options) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the TCP ports and the UDP ports of --dport. A bare number is one of each."""
    if options.dport is None:
        return (), ()
    text = options.dport.lower()
    ports: dict[str, set[int]] = {"tcp": set(), "udp": set()}
    for entry in _PORT_OF_ONE_PROTOCOL.finditer(text):
        numbers = values.read_counts("--dport", entry[2] or entry[3] or "", _LAST_PORT)
        ports[entry[1] or entry[4]].update(numbers)
    bare = _PORT_OF_ONE_PROTOCOL.sub("", text)
    if values.items(bare) or bare == text:
        for of_protocol in ports.values():
            of_protocol.update(values.read_counts("--dport", bare, _LAST_PORT))
    if (most := max(map(len, ports.values()))) > _MOST_PORTS:
        raise BadInput(f"--dport takes up to {_MOST_PORTS} ports, and not {most:,}")
    if not ports["tcp"]:
        raise BadInput(f"--dport={options.dport!r}: name a TCP port too, for the traffic check")
    return tuple(sorted(ports["tcp"])), tuple(sorted(ports["udp"]))


def read_expectations(options: Options) -> Expectations:
    expected = Expectations(
        _read_names("--expect-open", options.expect_open),
        _read_names("--expect-closed", options.expect_closed),
    )
    if expected.names and not (options.against or options.candidate):
        raise BadInput("--expect-open and --expect-closed are about a change: add --against")
    if both := set(expected.open).intersection(expected.closed):
        raise BadInput(f"{min(map(str, both))} is expected to be both open and closed")
    return expected


def _read_names(option: str, text: str | None) -> tuple[Name, ...]:
    if text is None:
        return ()
    names = []
    for item in values.items(text.lower()) or [""]:
        try:
            names.append(_name_in(option, item))
        except ValueError:
            raise BadInput(
                f"{option}={item!r}: write names as a verdict prints them, such as node_port, "
                "to_node:tcp/22 or to_node:udp/1000-1999"
            ) from None
    return tuple(names)


def _name_in(option: str, item: str) -> Name:
    """Read `[PATH:]PROTOCOL[4|6][/NUMBERS][@SOURCE]`, or a path alone."""
    before_source, at, source = item.partition("@")
    if at and source not in (USUAL_SOURCE, LISTED_SOURCES):
        source = str(ipaddress.ip_address(source))
    path, colon, traffic = before_source.replace("-", "_").rpartition(":")
    if not colon and not _TRAFFIC.fullmatch(traffic):
        path, traffic = traffic, ""
    if (colon or not traffic) and not _PATH.fullmatch(path):
        raise ValueError
    if not (colon or traffic):
        return Name(path, source=source)

    written = _TRAFFIC.fullmatch(traffic)
    if not written or (written[3] is not None and written[1] not in NUMBERED):
        raise ValueError
    protocol = next((each for each in PROTOCOLS if each == written[1]), None)
    ip = next((family for family in FAMILIES if str(family) == written[2]), None)
    if written[3] is None:
        return Name(path, protocol, None, ip, source)
    numbers = values.read_counts(option, written[3].replace("_", "-"), _LAST_PORT)
    return Name(path, protocol, range(numbers[0], numbers[-1] + 1), ip, source)
