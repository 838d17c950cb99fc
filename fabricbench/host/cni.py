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

# Kubernetes, Debian and Fedora install the plugins in these folders.
_USUAL_FOLDERS = ("/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni")
_VERSIONS = ("0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")
_LONGEST_FILE_NAME = 255


@dataclass(frozen=True)
class Chain:
    """A chain holds the plugins of one network, in the order in which they are called."""

    plugins: list[dict[str, Any]]
    """Each plugin's configuration includes the network's name and version, as CNI hands it over."""

    @property
    def programs(self) -> list[str]:
        """Return the names of the plugins, and of the IPAM plugins that they call."""
        names = [plugin["type"] for plugin in self.plugins]
        for plugin in self.plugins:
            if ipam_name := plugin.get("ipam", {}).get("type"):
                names.append(ipam_name)
        return names


def search_path(user_folders: Sequence[Path]) -> str:
    """Return the value of CNI_PATH: the folders of --cni-path, and then the usual ones."""
    return os.pathsep.join(map(str, (*user_folders, *_USUAL_FOLDERS)))


def find_plugin(name: str, user_folders: Sequence[Path] = ()) -> str:
    folders = search_path(user_folders)
    program = shutil.which(name, path=folders)
    if os.sep in name or not program:
        raise MissingPrerequisite(
            f"the CNI plugin {name!r} is not in {folders}: give its folder as --cni-path, "
            f"or for the standard ones {how_to_install('containernetworking-plugins')}"
        )
    return program


def require_own_plugins(folders: Sequence[Path]) -> None:
    """Refuse a folder of --cni-path that holds no plugin, or a link that leads out of them all.

    A link in an unpacked package would run the machine's plugin, and so would a broken link.
    """
    real_folders = [folder.resolve() for folder in folders]
    for folder in real_folders:
        if str(folder) in _USUAL_FOLDERS:
            continue
        if not any(file.is_symlink() or shutil.which(str(file)) for file in folder.iterdir()):
            raise BadInput(f"--cni-path: {folder} holds no plugin; name the folder that does")
        for link in filter(Path.is_symlink, folder.iterdir()):
            if not (link.exists() and any(map(link.resolve().is_relative_to, real_folders))):
                raise BadInput(
                    f"--cni-path: {link} leads out of it, to {link.readlink()}; name the folder "
                    "that holds the plugin itself"
                )


def read_configuration(
    path: Path, read: Callable[[Path], str], user_folders: Sequence[Path]
) -> str:
    """Return a configuration with its drop-ins as JSON, and refuse it if a plugin is missing."""
    text = read(path)
    try:
        text = json.dumps(_with_drop_ins(_load(text), path, read))
        for name in parse(text).programs:
            find_plugin(name, user_folders)
    except (BadInput, MissingPrerequisite) as error:
        raise BadInput(f"{path}: {error}") from None
    return text


def _with_drop_ins(network: Any, path: Path, read: Callable[[Path], str]) -> Any:
    """Append the files NAME/*.conf beside a `.conflist` to its plugins, as libcni does from 1.1."""
    is_conflist = isinstance(network, dict) and "type" not in network
    if not is_conflist or network.get("loadOnlyInlinedPlugins") is True:
        return network
    plugins = network.get("plugins", [])
    folder = path.parent / str(network.get("name"))[:_LONGEST_FILE_NAME]
    files = sorted(filter(Path.is_file, folder.glob("*.conf")))
    if not (files and isinstance(plugins, list)):
        return network
    drop_ins = [_load(read(file), file.name) for file in files]
    return network | {"plugins": plugins + drop_ins}


def parse(text: str) -> Chain:
    """Parse a `.conflist`, or a `.conf`, which is a chain of one plugin."""
    network = _load(text)
    if not isinstance(network, dict) or not isinstance(network.get("name"), str):
        raise BadInput('it must be one JSON object, with a "name"')
    plugins = network.get("plugins", [network])
    if not isinstance(plugins, list) or not plugins:
        raise BadInput('"plugins" must be a list of one plugin or more')
    for number, plugin in enumerate(plugins, start=1):
        _check_plugin(number, plugin)
    shared = _name_and_version(network)
    return Chain([plugin | shared for plugin in plugins])


def _check_plugin(number: int, plugin: Any) -> None:
    if not isinstance(plugin, dict) or not isinstance(plugin.get("type"), str):
        raise BadInput(f'plugin {number} has no "type"')
    ipam = plugin.get("ipam", {})
    if not isinstance(ipam, dict) or not isinstance(ipam.get("type", ""), str):
        raise BadInput(f'the "ipam" of {plugin["type"]!r} must be an object with a "type"')
    if not isinstance(plugin.get("capabilities", {}), dict):
        raise BadInput(f'the "capabilities" of {plugin["type"]!r} must be an object')


def _name_and_version(network: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that every plugin gets. Among several versions, the newest known one wins."""
    shared: dict[str, Any] = {key: network[key] for key in ("name", "cniVersion") if key in network}
    offered = network.get("cniVersions", [])
    if not isinstance(offered, list):
        raise BadInput('"cniVersions" must be a list')
    if offered:
        candidates = [*offered, network.get("cniVersion")]
        known = [version for version in _VERSIONS if version in candidates]
        if known:
            shared["cniVersion"] = known[-1]
    return shared


def _load(source: str, name: str = "it") -> Any:
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}") from None
