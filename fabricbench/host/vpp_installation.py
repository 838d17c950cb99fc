"""Find VPP's program, plugins and API files, or say how to get them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.programs import SEARCH_PATH

PLUGINS = ("af_packet_plugin.so", "vhost_plugin.so")
_APIS = ("memclnt", "vlib", "vpe", "interface", "af_packet", "vhost_user")


@dataclass(frozen=True)
class VppInstallation:
    program: Path
    plugins: Path
    api_files: list[Path]
    environment: dict[str, str]


def find_vpp(prefix: Path | None) -> VppInstallation:
    """What lies under `prefix`, or the installed VPP."""
    if prefix:
        return _vpp_under(prefix)
    advice = (
        "install FD.io's packages vpp and vpp-plugin-core, or give a build's prefix as --vpp=PREFIX"
    )
    if not (program := shutil.which("vpp", path=SEARCH_PATH)):
        raise MissingPrerequisite(f"VPP is not installed: {advice}")
    try:
        return _vpp_under(Path(program).resolve().parent.parent)
    except BadInput as error:
        raise MissingPrerequisite(f"{error}: {advice}") from None


def _vpp_under(prefix: Path) -> VppInstallation:
    def find(*patterns: str) -> Path:
        roots = (prefix, prefix / "usr")  # an install prefix, or unpacked packages
        for found in (path for root in roots for each in patterns for path in root.glob(each)):
            return found
        raise BadInput(f"{prefix} holds no whole VPP: there is no {patterns[0]}")

    program = find("bin/vpp")
    plugins = [find(f"lib*/vpp_plugins/{name}", f"lib*/*/vpp_plugins/{name}") for name in PLUGINS]
    api_files = [find(f"share/vpp/api/*/{name}.api.json") for name in _APIS]
    folder = plugins[0].parent
    return VppInstallation(program, folder, api_files, {"LD_LIBRARY_PATH": str(folder.parent)})
