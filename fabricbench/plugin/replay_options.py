"""The host of --replay, and the ports of --from and --to."""

from ipaddress import IPv4Interface

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.model.captured import NamedPort, Replay
from fabricbench.model.options import Options
from fabricbench.plugin import option_values as values
from fabricbench.replay.endpoints import endpoints_of, named_endpoint
from fabricbench.replay.reading import read_host
from fabricbench.topology.checks import UNICAST_MAC


def read_replay(options: Options) -> Replay | None:
    """Return the captured host and its chosen ports, or None without --replay."""
    ports = {}
    for option, text in (("--from", options.from_port), ("--to", options.to_port)):
        if text is None:
            continue
        ports[option] = _read_port(option, text)
        if options.replay is None:
            raise BadInput(f"{option} names a port of a host: add --replay")
    if options.replay is None:
        return None
    path = values.read_path("--replay", options.replay)
    try:
        host = read_host(path)
    except (BadInput, MissingPrerequisite) as error:
        raise BadInput(f"--replay: {error}") from None
    endpoint_count = len(endpoints_of(host))
    if endpoint_count < 2:
        raise BadInput(
            f"--replay: {path} lacks two ports to send between: its bridges have "
            f"{'only one' if endpoint_count else 'no'} VM, NIC or tunnel. Give a host on which "
            "a VM or pod runs, or OVN's northbound database with two ports that have addresses"
        )
    names = {named_endpoint(host, option, port).name for option, port in ports.items()}
    if len(names) < len(ports):
        raise BadInput("--from and --to name the same port")
    return Replay(path.name, host, ports.get("--from"), ports.get("--to"))


def _read_port(option: str, text: str) -> NamedPort:
    """Read a port's name, which its IPv4 address and its MAC may follow in either order."""
    name, *details = (item.strip().strip('"') for item in text.split(","))
    port = NamedPort(name)
    for detail in filter(None, details):
        mac = detail.lower().replace("-", ":")
        if UNICAST_MAC.fullmatch(mac):
            port = port._replace(mac=mac)
            continue
        try:
            port = port._replace(address=str(IPv4Interface(detail).ip))
        except ValueError:
            raise BadInput(
                f"{option}={text!r}: write a port, and perhaps its IPv4 address and MAC, as "
                "tap1,10.0.0.5,fa:16:3e:00:00:01"
            ) from None
    return port
