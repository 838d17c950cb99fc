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
    """Restore the kernel's IPv4 defaults in the current namespace, which must be a fabric's."""
    for setting, default in _changed_settings().items():
        setting.write_text(default)


@cache
def _changed_settings() -> dict[Path, str]:
    """Return the default of each setting that the current namespace has another value for.

    They are read only once: every new namespace inherits the same, and a fabric may have hundreds.
    """
    changed = {}
    for name, default in _DEFAULTS.items():
        for devices in ("all", "default"):
            setting = Path("/proc/sys/net/ipv4/conf", devices, name)
            with suppress(FileNotFoundError):  # An older kernel lacks some.
                if setting.read_text().strip() != default:
                    changed[setting] = default
    return changed
