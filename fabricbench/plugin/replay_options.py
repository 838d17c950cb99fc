"""The host of --replay, and the ports of --from and --to."""

import re
from argparse import Namespace
from ipaddress import IPv4Interface

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.model.captured import NamedPort, Replay
from fabricbench.plugin import option_values as values
from fabricbench.replay.reading import read_host
from fabricbench.replay.stations import named_station, stations_of
from fabricbench.topology.checks import UNICAST_MAC


def read_replay(given: Namespace) -> Replay | None:
    ends = {"--from": given.from_port, "--to": given.to_port}
    named = {option: _port(option, text) for option, text in ends.items() if text is not None}
    if given.replay is None:
        for option in named:
            raise BadInput(f"{option} names a port of a host: add --replay")
        return None
    path = values.read_path("--replay", given.replay)
    try:
        host = read_host(path)
    except (BadInput, MissingPrerequisite) as error:
        raise BadInput(f"--replay: {error}") from None
    if len(stations_of(host)) < 2:
        raise BadInput(
            f"--replay: {path} lacks two ports to send between: its bridges have "
            f"{'only one' if stations_of(host) else 'no'} VM, NIC or tunnel. Give a host on which "
            "a VM or pod runs, or OVN's northbound database with two ports that have addresses"
        )
    stations = [named_station(host, option, port) for option, port in named.items()]
    if len({each.name for each in stations}) < len(stations):
        raise BadInput("--from and --to name the same port")
    return Replay(path.name, host, named.get("--from"), named.get("--to"))


def _port(option: str, text: str) -> NamedPort:
    name, *others = (each.strip().strip('"') for each in text.split(","))
    port = NamedPort(name)
    for each in filter(None, others):
        if UNICAST_MAC.fullmatch(mac := re.sub("-", ":", each.lower())):
            port = port._replace(mac=mac)
            continue
        try:
            port = port._replace(address=str(IPv4Interface(each).ip))
        except ValueError:
            raise BadInput(
                f"{option}={text!r}: write a port, and perhaps its IPv4 address and MAC, as "
                "tap1,10.0.0.5,fa:16:3e:00:00:01"
            ) from None
    return port
