"""Find an OVN's daemons and schemas."""

from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.programs import find_under, own_libraries, require


@dataclass(frozen=True)
class OvnInstallation:
    northd: Path
    controller: Path
    schemas: dict[str, Path]
    """Of `nb` and `sb`."""
    environment: dict[str, str]


def find_ovn(prefix: Path | None) -> OvnInstallation:
    """Under `prefix`, or the installed one."""
    if prefix:
        return _under(prefix)
    require("ovn-controller")
    try:
        return _under(Path(require("ovn-northd")).parent.resolve().parent)
    except BadInput as error:
        raise MissingPrerequisite(f"the installed OVN is incomplete: {error}") from None


def _under(prefix: Path) -> OvnInstallation:
    northd, controller = (
        find_under(prefix, "OVN", f"ovn-{each}", ("bin", "sbin"))
        for each in ("northd", "controller")
    )
    schemas = {
        each: find_under(prefix, "OVN", f"ovn-{each}.ovsschema", ("share/ovn",))
        for each in ("nb", "sb")
    }
    return OvnInstallation(northd, controller, schemas, own_libraries(prefix, "libovn"))
