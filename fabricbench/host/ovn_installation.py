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
    nbctl: Path | None


def find_ovn(path: Path | None) -> OvnInstallation:
    """Under that prefix, or the installed one."""
    prefix = given_or_installed(
        "OVN", path, lambda: require("ovn-controller") and require("ovn-northd")
    )
    northd, controller = (
        prefix.program(f"ovn-{each}", each, "bin", "sbin") for each in ("northd", "controller")
    )
    names = {each: f"ovn-{each}.ovsschema" for each in ("nb", "sb")}
    schemas = {each: prefix.data(f"share/ovn/{name}", name) for each, name in names.items()}
    environment = prefix.libraries(LIBRARIES)
    folders = (northd.parent, prefix.path / "utilities/.libs", prefix.path / "utilities")
    nbctl = next(filter(Path.is_file, (each / "ovn-nbctl" for each in folders)), None)
    return OvnInstallation(northd, controller, schemas, environment, nbctl)
