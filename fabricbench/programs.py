"""Find the programs that fabrics need, or say how to get them."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite

# Daemons live in sbin, which a plain user's PATH often lacks.
SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])

_PACKAGES = {
    "iperf": "iperf",
    "iperf3": "iperf3",
    "nft": "nftables",
    "ovs-vswitchd": "openvswitch-switch",
    "ping": "iputils-ping",
    "setpriv": "util-linux",
    "sockperf": "sockperf",
    "unshare": "util-linux",
}
_OVS_PROGRAM_FOLDERS = ("sbin", "bin", "lib/openvswitch-switch")


def require(program: str) -> str:
    found = shutil.which(program, path=SEARCH_PATH)
    if not found:
        package = _PACKAGES.get(program, program)
        raise MissingPrerequisite(
            f"{program} is not installed: use ./run, or `apt-get install {package}`"
        )
    return found


@dataclass(frozen=True)
class OvsInstallation:
    tool: Path
    server: Path
    switch: Path
    schema: Path
    environment: dict[str, str]


def find_ovs(prefix: Path | None) -> OvsInstallation:
    """The daemons and schema under `prefix`, or those of the installed Open vSwitch."""
    if prefix:
        return _ovs_under(prefix)
    folder = Path(require("ovs-vswitchd")).parent.resolve()
    try:
        return _ovs_under(folder.parent)
    except BadInput as error:
        raise MissingPrerequisite(f"the installed Open vSwitch is incomplete: {error}") from None


def _ovs_under(prefix: Path) -> OvsInstallation:
    roots = (prefix, prefix / "usr")  # an install prefix, or unpacked packages

    def find(name: str, folders: tuple[str, ...]) -> Path:
        for candidate in (root / folder / name for root in roots for folder in folders):
            if candidate.is_file():
                return candidate
        raise BadInput(f"{prefix} holds no Open vSwitch: {name} is not in {', '.join(folders)}")

    switch, server, tool = (
        find(name, _OVS_PROGRAM_FOLDERS) for name in ("ovs-vswitchd", "ovsdb-server", "ovsdb-tool")
    )
    schema = find("vswitch.ovsschema", ("share/openvswitch",))
    environment = {}
    if prefix != Path("/usr"):
        environment["PATH"] = os.pathsep.join([str(tool.parent), SEARCH_PATH])
        # A shared build must load its own libopenvswitch, not the installed one.
        libraries = [found for root in roots for found in root.glob("lib*/**/libopenvswitch*.so*")]
        if libraries:
            environment["LD_LIBRARY_PATH"] = str(libraries[0].parent)
    return OvsInstallation(tool, server, switch, schema, environment)
