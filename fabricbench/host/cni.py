"""Read a CNI network's configuration, and find its plugins."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.programs import how_to_install

# Kubernetes', Debian's and Fedora's.
_USUAL_FOLDERS = ("/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni")
_VERSIONS = ("0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")


@dataclass(frozen=True)
class Chain:
    plugins: list[dict[str, Any]]
    """Each with the network's name and version, as it is handed to the plugin."""

    @property
    def programs(self) -> list[str]:
        helpers = [each["ipam"].get("type") for each in self.plugins if "ipam" in each]
        return [*(each["type"] for each in self.plugins), *filter(None, helpers)]


def search_path(own: Sequence[Path]) -> str:
    return os.pathsep.join(map(str, (*own, *_USUAL_FOLDERS)))


def find_plugin(name: str, own: Sequence[Path] = ()) -> str:
    if os.sep in name or not (found := shutil.which(name, path=search_path(own))):
        raise MissingPrerequisite(
            f"the CNI plugin {name!r} is not in {search_path(own)}: give its folder as --cni-path, "
            f"or for the standard ones {how_to_install('containernetworking-plugins')}"
        )
    return found


def require_own_plugins(folders: Sequence[Path]) -> None:
    """A link in an unpacked package would run the machine's plugin, and so would a broken one."""
    real = [each.resolve() for each in folders]
    for folder in (each for each in real if str(each) not in _USUAL_FOLDERS):
        if not any(each.is_symlink() or shutil.which(str(each)) for each in folder.iterdir()):
            raise BadInput(f"--cni-path: {folder} holds no plugin; name the folder that does")
        for link in filter(Path.is_symlink, folder.iterdir()):
            if not (link.exists() and any(map(link.resolve().is_relative_to, real))):
                raise BadInput(
                    f"--cni-path: {link} leads out of it, to {link.readlink()}; name the folder "
                    "that holds the plugin itself"
                )


def checked(path: Path, read: Callable[[Path], str], own: Sequence[Path]) -> str:
    """The text of a file with its drop-ins, as plain JSON, if all of its plugins are there."""
    saved = read(path)
    try:
        saved = json.dumps(_with_drop_ins(_load(saved), path, read))
        for name in parse(saved).programs:
            find_plugin(name, own)
    except (BadInput, MissingPrerequisite) as error:
        raise BadInput(f"{path}: {error}") from None
    return saved


def _with_drop_ins(network: Any, path: Path, read: Callable[[Path], str]) -> Any:
    """As libcni does from CNI 1.1, it appends NAME/*.conf of the file's folder."""
    is_list = isinstance(network, dict) and "type" not in network
    if not is_list or network.get("loadOnlyInlinedPlugins") is True:
        return network
    plugins, folder = network.get("plugins", []), path.parent / str(network.get("name"))[:255]
    files = sorted(filter(Path.is_file, folder.glob("*.conf")))
    if not (files and isinstance(plugins, list)):
        return network
    return network | {"plugins": [*plugins, *(_load(read(each), each.name) for each in files)]}


def parse(text: str) -> Chain:
    """A `.conflist`, or a `.conf`, which is a chain of one."""
    network = _load(text)
    if not isinstance(network, dict) or not isinstance(network.get("name"), str):
        raise BadInput('it must be one JSON object, with a "name"')
    plugins = network.get("plugins", [network])
    if not isinstance(plugins, list) or not plugins:
        raise BadInput('"plugins" must be a list of one plugin or more')
    for number, each in enumerate(plugins, start=1):
        if not isinstance(each, dict) or not isinstance(each.get("type"), str):
            raise BadInput(f'plugin {number} has no "type"')
        ipam = each.get("ipam", {})
        if not isinstance(ipam, dict) or not isinstance(ipam.get("type", ""), str):
            raise BadInput(f'the "ipam" of {each["type"]!r} must be an object with a "type"')
        if not isinstance(each.get("capabilities", {}), dict):
            raise BadInput(f'the "capabilities" of {each["type"]!r} must be an object')
    shared = {key: network[key] for key in ("name", "cniVersion") if key in network}
    offered = network.get("cniVersions", [])
    if not isinstance(offered, list):
        raise BadInput('"cniVersions" must be a list')
    if known := [k for k in _VERSIONS if offered and k in (*offered, network.get("cniVersion"))]:
        shared["cniVersion"] = known[-1]
    return Chain([each | shared for each in plugins])


def _load(source: str, name: str = "it") -> Any:
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}") from None
