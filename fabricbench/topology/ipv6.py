"""Each IPv4 address has an IPv6 address. It is derived, so it is no part of a topology's digest."""

from ipaddress import IPv4Interface, IPv6Address

_UNIQUE_LOCAL = IPv6Address("fdfb::")


def ipv6_address_for(address: str) -> str:
    """Turn `10.77.0.1/24` into `fdfb::a4d:1/120`, so that subnets and routes keep their shapes."""
    ipv4 = IPv4Interface("0.0.0.0/0" if address == "default" else address)
    if ipv4.ip.is_loopback:
        return "::1/128" if "/" in address else "::1"
    ipv6 = _UNIQUE_LOCAL + int(ipv4.ip)
    is_bare_address = address == str(ipv4.ip)
    return str(ipv6) if is_bare_address else f"{ipv6}/{96 + ipv4.network.prefixlen}"
