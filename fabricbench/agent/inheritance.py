"""A new namespace copies the machine's IPv4 settings. A fabric must not depend on them."""

from contextlib import suppress
from functools import cache
from pathlib import Path

_OFF = """
    forwarding bc_forwarding rp_filter proxy_arp proxy_arp_pvlan arp_filter arp_ignore arp_announce
    arp_accept arp_notify accept_local route_localnet src_valid_mark log_martians disable_policy
    disable_xfrm drop_gratuitous_arp drop_unicast_in_l2_multicast ignore_routes_with_linkdown
    promote_secondaries force_igmp_version
"""
_ON = "accept_redirects send_redirects secure_redirects shared_media arp_evict_nocarrier"
_DEFAULTS = dict.fromkeys(_OFF.split(), "0") | dict.fromkeys(_ON.split(), "1")


def reset_inherited_settings() -> None:
    """In the namespace that we are in, which must be a fabric's."""
    for setting, value in _inherited().items():
        setting.write_text(value)


@cache
def _inherited() -> dict[Path, str]:
    """Every new namespace gets the same, and a fabric may have hundreds."""
    found: dict[Path, str] = {}
    for name, value in _DEFAULTS.items():
        for devices in ("all", "default"):
            setting = Path("/proc/sys/net/ipv4/conf", devices, name)
            with suppress(FileNotFoundError):  # in an older kernel
                found |= {setting: value} if setting.read_text().strip() != value else {}
    return found
