"""Find an OVN's daemons and schemas."""

from dataclasses import dataclass
from pathlib import Path

from fabricbench.host.prefix import given_or_installed
from fabricbench.host.programs import require

LIBRARIES = "libovn"


@dataclass(frozen=True)
class OvnInstallation:
    northd: Path
    controller: Path
    schemas: dict[str, Path]
    """Of `nb` and `sb`."""
    environment: dict[str, str]


def find_ovn(path: Path | None) -> OvnInstallation:
    """Under that prefix, or the installed one."""
    prefix = given_or_installed(
        "OVN", path, lambda: require("ovn-controller") and require("ovn-northd")
    )
    northd, controller = (
        prefix.find(f"bin/ovn-{each}", f"sbin/ovn-{each}") for each in ("northd", "controller")
    )
    schemas = {each: prefix.find(f"share/ovn/ovn-{each}.ovsschema") for each in ("nb", "sb")}
    return OvnInstallation(northd, controller, schemas, prefix.libraries(LIBRARIES))
