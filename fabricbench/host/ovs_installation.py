"""Find an Open vSwitch's daemons and schema."""

import os
from dataclasses import dataclass
from pathlib import Path

from fabricbench.host.prefix import given_or_installed
from fabricbench.host.programs import SEARCH_PATH, require

LIBRARIES = "lib(openvswitch|ofproto|ovsdb)"
_PROGRAM_FOLDERS = ("sbin", "bin", "lib/openvswitch-switch")


@dataclass(frozen=True)
class OvsInstallation:
    tool: Path
    server: Path
    switch: Path
    schema: Path
    environment: dict[str, str]


def find_ovs(path: Path | None) -> OvsInstallation:
    """Under that prefix, or the installed one."""
    prefix = given_or_installed("Open vSwitch", path, lambda: require("ovs-vswitchd"))
    switch, server, tool = (
        prefix.program(name, in_tree, *_PROGRAM_FOLDERS)
        for name, in_tree in (
            ("ovs-vswitchd", "vswitchd"),
            ("ovsdb-server", "ovsdb"),
            ("ovsdb-tool", "ovsdb"),
        )
    )
    environment = prefix.libraries("libopenvswitch")
    if prefix.path != Path("/usr"):
        utilities = (prefix.path / each for each in ("utilities/.libs", "utilities"))
        folders = (tool.parent, *filter(Path.is_dir, utilities))
        environment["PATH"] = os.pathsep.join([*map(str, folders), SEARCH_PATH])
    schema = prefix.data("share/openvswitch/vswitch.ovsschema", "vswitchd/vswitch.ovsschema")
    return OvsInstallation(tool, server, switch, schema, environment)
