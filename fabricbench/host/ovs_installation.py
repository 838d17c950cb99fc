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
        prefix.find(*(f"{folder}/{name}" for folder in _PROGRAM_FOLDERS))
        for name in ("ovs-vswitchd", "ovsdb-server", "ovsdb-tool")
    )
    environment = prefix.libraries("libopenvswitch")
    if prefix.path != Path("/usr"):
        environment["PATH"] = os.pathsep.join([str(tool.parent), SEARCH_PATH])
    schema = prefix.find("share/openvswitch/vswitch.ovsschema")
    return OvsInstallation(tool, server, switch, schema, environment)
