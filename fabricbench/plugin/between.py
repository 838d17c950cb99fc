"""The existing network of --between, --addresses and --max-rate."""

import ipaddress
import re
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args
from urllib.parse import parse_qsl, urlsplit

from fabricbench.errors import BadInput
from fabricbench.model.existing import End, ExistingNetwork, Scheme
from fabricbench.model.options import OPTIONS, Options
from fabricbench.plugin import option_values as values

_OPTIONS_OF_BUILT_FABRICS = (
    *("kernel", "clock", "ovs", "ovn", "vpp", "cni", "vm_kernel", "tune"),
    *("sysctl", "nftables", "iptables", "expect_open", "expect_closed"),
    *("hold", "soak", "replay"),
)
# No name starts with a dash, and ssh hands one to a shell only through the user's ProxyCommand.
_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)
_USER = re.compile(r"(\w[\w.@-]{0,63})?", re.ASCII)
_BEFORE_NEXT_END = re.compile(r"[,;\s]+(?=\w+://)")
_LEAST_GBIT = 0.002
_LONGEST_TIMEOUT_SECONDS = 15


def read_networks(
    options: Options, old_parts: dict[str, str]
) -> tuple[ExistingNetwork, ExistingNetwork]:
    """Return the new network and the old, which has the ends or addresses of --against."""
    assert options.between is not None
    for name in _OPTIONS_OF_BUILT_FABRICS:
        if getattr(options, name) or name in old_parts:
            flag = OPTIONS[name].flag
            raise BadInput(f"--between builds and changes nothing, so it does not go with {flag}")
    if (options.traffic or "").strip().lower() == "tools":
        raise BadInput("--between runs only the generator: leave out --traffic tools")
    new = ExistingNetwork(
        read_ends("--between", options.between),
        () if options.addresses is None else _read_addresses("--addresses", options.addresses),
        None if options.max_rate is None else _read_rate(options.max_rate),
    )
    old = new
    if "between" in old_parts:
        old = replace(old, ends=read_ends("--against between", old_parts["between"]), addresses=())
    if "addresses" in old_parts:
        old = replace(old, addresses=_read_addresses("--against addresses", old_parts["addresses"]))
    return new, old


def refuse_without_between(options: Options, old_parts: dict[str, str]) -> None:
    """Refuse the options that mean something only with --between."""
    texts = {
        "--addresses": options.addresses,
        "--max-rate": options.max_rate,
        "--against between": old_parts.get("between"),
        "--against addresses": old_parts.get("addresses"),
    }
    for option, text in texts.items():
        if text is not None:
            raise BadInput(f"{option} is about an existing network: add --between=A,B")


def read_ends(option: str, text: str) -> tuple[End, End]:
    urls = _BEFORE_NEXT_END.split(text.strip(" ,;\t\r\n"))
    if len(urls) != 2:
        raise BadInput(
            f"{option}={text!r}: write two ends, such as ssh://user@host,docker://name or "
            "netns://a,netns://b"
        )
    first, second = (read_end(option, url) for url in urls)
    if str(first) == str(second):
        raise BadInput(f"{option}: both ends are {first}")
    return first, second


def read_end(option: str, url: str) -> End:
    """Read `ssh://user@host:port?key=value`, `docker://user@name` or `netns://name`."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _refusal(option, url, "has a bad address or port") from None
    if parts.scheme not in get_args(Scheme) or parts.path.strip("/") or parts.fragment:
        raise _refusal(option, url, "is not ssh://user@host, docker://name or netns://name")
    if parts.password is not None:
        raise _refusal(option, url, "holds a password: use a key")
    # `parts.hostname` would lower the case of a container's name.
    host_and_port = parts.netloc.rpartition("@")[2]
    name = re.sub(r":\d*$", "", host_and_port).strip("[]")
    user = parts.username or ""
    if not (_NAME.fullmatch(name) and _USER.fullmatch(user)) or re.search(r"\s", url):
        cause = "must have names of letters, digits, '.', '_' and '-', with no '-' first"
        raise _refusal(option, url, cause)
    end = End(cast(Scheme, parts.scheme), name, user, port)
    if end.scheme != "ssh" and (port or parts.query or (user and end.scheme == "netns")):
        raise _refusal(option, url, "has a part that only ssh:// takes")
    return _with_ssh_settings(end, parts.query, option, url)


def _with_ssh_settings(end: End, query: str, option: str, url: str) -> End:
    def read_file(key: str, text: str) -> Path:
        path = values.read_path(key, text)
        if not path.is_file():
            raise _refusal(option, url, f"names {path}, which is no file")
        return path

    # A plus in a path is a plus, and not a space as in a web form.
    for key, text in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True):
        if key == "timeout":
            seconds = values.read_count(f"{option}: timeout", text, _LONGEST_TIMEOUT_SECONDS)
            end = replace(end, timeout=seconds)
        elif key == "ssh_config":
            end = replace(end, ssh_config=read_file(key, text))
        elif key == "ssh_identity_file":
            end = replace(end, ssh_identity_file=read_file(key, text))
        else:
            cause = f"has {key!r}; it takes ssh_config, ssh_identity_file and timeout"
            raise _refusal(option, url, cause)
    return end


def _refusal(option: str, url: str, cause: str) -> BadInput:
    without_password = re.sub(r":[^:/@]*@", ":...@", url)
    return BadInput(f"{option}: {without_password!r} {cause}")


def _read_addresses(option: str, text: str) -> tuple[tuple[str, str], ...]:
    """Return a pair of addresses for each IP version that has any, IPv4 first."""
    refusal = BadInput(
        f"{option}={text!r}: write an address of each end, as 10.0.0.1,10.0.0.2; an IPv6 pair "
        "may follow"
    )
    try:
        addresses = [ipaddress.ip_interface(item.strip("[]")).ip for item in values.items(text)]
    except ValueError:
        raise refusal from None
    pairs = []
    for version in (4, 6):
        of_version = [str(address) for address in addresses if address.version == version]
        if len(of_version) == 2:
            pairs.append((of_version[0], of_version[1]))
        elif of_version:
            raise refusal
    if not pairs:
        raise refusal
    return tuple(pairs)


def _read_rate(text: str) -> float:
    (gbit,) = values.read_rates("--max-rate", text, most=1)
    if gbit < _LEAST_GBIT:
        raise BadInput(f"--max-rate={text!r}: the least is 2M, since pings alone take 1M")
    return gbit
