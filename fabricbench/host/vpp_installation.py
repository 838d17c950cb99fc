"""Find VPP's program, plugins and API files, or say how to get them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.prefix import prefix_or_installed
from fabricbench.host.programs import SEARCH_PATH

PLUGINS = ("af_packet_plugin.so", "vhost_plugin.so")
LIBRARIES = r"lib(vlib|vnet|vppinfra)|.*_plugin\.so"
_ADVICE = (
    "install FD.io's packages vpp and vpp-plugin-core, or give a build's prefix as --vpp=PREFIX"
)
_APIS = ("memclnt", "vlib", "vpe", "interface", "af_packet", "vhost_user")


@dataclass(frozen=True)
class VppInstallation:
    """This holds the files of one VPP, and the environment that it needs."""

    program: Path
    plugins: Path
    api_files: list[Path]
    environment: dict[str, str]


def find_vpp(path: Path | None) -> VppInstallation:
    """Find the VPP under that prefix, or the installed one if no prefix is given."""
    prefix = prefix_or_installed("VPP", path, _installed_program)
    try:
        program = prefix.find("bin/vpp")
        plugins = [
            prefix.find(f"lib*/vpp_plugins/{name}", f"lib*/*/vpp_plugins/{name}")
            for name in PLUGINS
        ]
        api_files = [prefix.find(f"share/vpp/api/*/{name}.api.json") for name in _APIS]
    except MissingPrerequisite as error:
        raise MissingPrerequisite(f"{error}: {_ADVICE}") from None
    folder = plugins[0].parent
    return VppInstallation(program, folder, api_files, {"LD_LIBRARY_PATH": str(folder.parent)})


def _installed_program() -> str:
    program = shutil.which("vpp", path=SEARCH_PATH)
    if not program:
        raise MissingPrerequisite(f"VPP is not installed: {_ADVICE}")
    return str(Path(program).resolve())
