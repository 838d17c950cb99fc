"""Find an Open vSwitch's daemons and schema."""

import os
from dataclasses import dataclass
from pathlib import Path

from fabricbench.host.prefix import prefix_or_installed
from fabricbench.host.programs import SEARCH_PATH, require

LIBRARIES = "lib(openvswitch|ofproto|ovsdb)"
_PROGRAM_FOLDERS = ("sbin", "bin", "lib/openvswitch-switch")


@dataclass(frozen=True)
class OvsInstallation:
    """This holds the files of one Open vSwitch, and the environment that its programs need."""

    tool: Path
    server: Path
    switch: Path
    schema: Path
    environment: dict[str, str]


def find_ovs(path: Path | None) -> OvsInstallation:
    """Find the Open vSwitch under that prefix, or the installed one if no prefix is given."""
    prefix = prefix_or_installed("Open vSwitch", path, lambda: require("ovs-vswitchd"))
    switch = prefix.program("ovs-vswitchd", "vswitchd", *_PROGRAM_FOLDERS)
    server = prefix.program("ovsdb-server", "ovsdb", *_PROGRAM_FOLDERS)
    tool = prefix.program("ovsdb-tool", "ovsdb", *_PROGRAM_FOLDERS)
    environment = prefix.libraries("libopenvswitch")
    if prefix.path != Path("/usr"):
        utilities = (prefix.path / "utilities/.libs", prefix.path / "utilities")
        folders = (tool.parent, *filter(Path.is_dir, utilities))
        environment["PATH"] = os.pathsep.join([*map(str, folders), SEARCH_PATH])
    schema = prefix.data("share/openvswitch/vswitch.ovsschema", "vswitchd/vswitch.ovsschema")
    return OvsInstallation(tool, server, switch, schema, environment)
