"""The IPv6 twin of each IPv4 address. It is derived, so it is no part of a topology's digest."""

from ipaddress import IPv4Interface, IPv6Address

_UNIQUE_LOCAL = IPv6Address("fdfb::")


def twin(address: str) -> str:
    """`10.77.0.1/24` becomes `fdfb::a4d:1/120`, so subnets and routes keep their shapes."""
    given = IPv4Interface("0.0.0.0/0" if address == "default" else address)
    if given.ip.is_loopback:
        return "::1/128" if "/" in address else "::1"
    own = _UNIQUE_LOCAL + int(given.ip)
    return f"{own}/{96 + given.network.prefixlen}" if address != str(given.ip) else str(own)
