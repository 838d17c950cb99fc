"""The network of --between, --addresses and --max-rate."""

import ipaddress
import re
from argparse import Namespace
from dataclasses import replace
from typing import cast, get_args
from urllib.parse import parse_qsl, urlsplit

from fabricbench.errors import BadInput
from fabricbench.model.existing import End, ExistingNetwork, Scheme
from fabricbench.plugin import option_values as values

_OF_BUILT_FABRICS = (
    *("kernel", "clock", "ovs", "ovn", "vpp", "cni", "vm_kernel", "tune"),
    *("hold", "soak", "candidate", "replay"),
)
# No name starts with a dash, and ssh hands one to a shell only through the user's ProxyCommand.
_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)
_USER = re.compile(r"(\w[\w.@-]{0,63})?", re.ASCII)
_NEXT_END = re.compile(r"[,;\s]+(?=\w+://)")
_LEAST_GBIT = 0.002
_LONGEST_TIMEOUT_SECONDS = 15


def read_networks(
    given: Namespace, changes: dict[str, str]
) -> tuple[ExistingNetwork, ExistingNetwork]:
    """The subject's, and that with the `changes` of --against."""
    for name in _OF_BUILT_FABRICS:
        if getattr(given, name) or name in changes:
            option = "compare" if name == "candidate" else f"--{name.replace('_', '-')}"
            raise BadInput(f"--between builds and changes nothing, so it does not go with {option}")
    if (given.traffic or "").strip().lower() == "tools":
        raise BadInput("--between runs only the generator: leave out --traffic tools")
    subject = ExistingNetwork(
        read_ends("--between", given.between),
        () if given.addresses is None else _read_addresses("--addresses", given.addresses),
        None if given.max_rate is None else _read_rate(given.max_rate),
    )
    reference = subject
    if "between" in changes:
        ends = read_ends("--against between", changes["between"])
        reference = replace(subject, ends=ends, addresses=())
    if "addresses" in changes:
        addresses = _read_addresses("--against addresses", changes["addresses"])
        reference = replace(reference, addresses=addresses)
    return subject, reference


def refuse_without_between(given: Namespace, changes: dict[str, str]) -> None:
    needing = {f"--against {key}": changes.get(key) for key in ("between", "addresses")}
    for option, text in {
        "--addresses": given.addresses,
        "--max-rate": given.max_rate,
        **needing,
    }.items():
        if text is not None:
            raise BadInput(f"{option} is about an existing network: add --between=A,B")


def read_ends(option: str, text: str) -> tuple[End, End]:
    written = _NEXT_END.split(text.strip(" ,;\t\r\n"))
    if len(written) != 2:
        raise BadInput(
            f"{option}={text!r}: write two ends, such as ssh://user@host,docker://name or "
            "netns://a,netns://b"
        )
    a, b = (read_end(option, each) for each in written)
    if str(a) == str(b):
        raise BadInput(f"{option}: both ends are {a}")
    return a, b


def read_end(option: str, text: str) -> End:
    def refuse(cause: str) -> BadInput:
        return BadInput(f"{option}: {re.sub(r':[^:/@]*@', ':...@', text)!r} {cause}")

    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        raise refuse("has a bad address or port") from None
    if parts.scheme not in get_args(Scheme) or parts.path.strip("/") or parts.fragment:
        raise refuse("is not ssh://user@host, docker://name or netns://name")
    if parts.password is not None:
        raise refuse("holds a password: use a key")
    # `hostname` would lower the case of a container's name.
    name = re.sub(r":\d*$", "", parts.netloc.rpartition("@")[2]).strip("[]")
    user = parts.username or ""
    if not (_NAME.fullmatch(name) and _USER.fullmatch(user)) or re.search(r"\s", text):
        raise refuse("must have names of letters, digits, '.', '_' and '-', with no '-' first")
    end = End(cast(Scheme, parts.scheme), name, user, port)
    if end.scheme != "ssh" and (port or parts.query or (user and end.scheme == "netns")):
        raise refuse("has a part that only ssh:// takes")
    for key, value in parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True):
        if key == "timeout":
            seconds = values.read_count(f"{option}: timeout", value, _LONGEST_TIMEOUT_SECONDS)
            end = replace(end, timeout=seconds)
        elif key in ("ssh_config", "ssh_identity_file"):
            if not (path := values.read_path(key, value)).is_file():
                raise refuse(f"names {path}, which is no file")
            end = (
                replace(end, ssh_config=path)
                if key == "ssh_config"
                else replace(end, ssh_identity_file=path)
            )
        else:
            raise refuse(f"has {key!r}; it takes ssh_config, ssh_identity_file and timeout")
    return end


def _read_addresses(option: str, text: str) -> tuple[tuple[str, str], ...]:
    try:
        found = [ipaddress.ip_interface(k.strip("[]")).ip for k in values.items(text)]
    except ValueError:
        found = []
    families = [[str(k) for k in found if k.version == family] for family in (4, 6)]
    if not found or any(len(each) not in (0, 2) for each in families):
        raise BadInput(
            f"{option}={text!r}: write an address of each end, as 10.0.0.1,10.0.0.2; an IPv6 pair "
            "may follow"
        )
    return tuple((each[0], each[1]) for each in families if each)


def _read_rate(text: str) -> float:
    (rate,) = values.read_rates("--max-rate", text, most=1)
    if rate < _LEAST_GBIT:
        raise BadInput(f"--max-rate={text!r}: the least is 2M, since pings alone take 1M")
    return rate
