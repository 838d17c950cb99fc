"""Find an OVN's daemons and schemas."""

from dataclasses import dataclass
from pathlib import Path

from fabricbench.host.prefix import prefix_or_installed
from fabricbench.host.programs import require

LIBRARIES = "libovn"


@dataclass(frozen=True)
class OvnInstallation:
    """This holds the files of one OVN, and the environment that its programs need."""

    northd: Path
    controller: Path
    schemas: dict[str, Path]
    """The keys are `nb` and `sb`."""
    environment: dict[str, str]
    nbctl: Path | None

    def program(self, name: str) -> Path:
        """Return one of the daemons, or a tool. If the prefix has no tools, the machine's serve."""
        daemons = {"ovn-northd": self.northd, "ovn-controller": self.controller}
        if name in daemons:
            return daemons[name]
        return self.nbctl.with_name(name) if self.nbctl else Path(require(name))


def find_ovn(path: Path | None) -> OvnInstallation:
    """Find the OVN under that prefix, or the installed one if no prefix is given."""
    prefix = prefix_or_installed("OVN", path, _installed_northd)
    northd = prefix.program("ovn-northd", "northd", "bin", "sbin")
    controller = prefix.program("ovn-controller", "controller", "bin", "sbin")
    schemas = {}
    for database in ("nb", "sb"):
        file_name = f"ovn-{database}.ovsschema"
        schemas[database] = prefix.data(f"share/ovn/{file_name}", file_name)
    environment = prefix.libraries(LIBRARIES)
    folders = (northd.parent, prefix.path / "utilities/.libs", prefix.path / "utilities")
    nbctl = next(filter(Path.is_file, (folder / "ovn-nbctl" for folder in folders)), None)
    return OvnInstallation(northd, controller, schemas, environment, nbctl)


def _installed_northd() -> str:
    require("ovn-controller")  # it comes in a package of its own
    return require("ovn-northd")
