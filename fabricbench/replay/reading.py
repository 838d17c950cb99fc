"""What --replay is given: an archive, a northbound database, or dumps."""

import json
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge
from fabricbench.replay import northbound
from fabricbench.replay.archive import read_archive, require_within_limits
from fabricbench.replay.dumps import read_dumps

_ARCHIVES = {".tar", ".tgz", ".gz", ".xz", ".bz2", ".zip"}
_TAR_MAGIC = slice(257, 262)
_ENOUGH_TO_KNOW = 1 << 17  # a schema


def read_host(path: Path) -> Host:
    try:
        files = _files(path)
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror}") from None
    databases = {k: files.pop(k) for k in list(files) if files[k].startswith(northbound.MAGIC)}
    if files:  # others may lie beside it
        name = northbound.NAME.encode()
        databases = {k: own for k, own in databases.items() if name in own[:_ENOUGH_TO_KNOW]}
    if len(databases) > 1:
        raise BadInput(f"{' and '.join(databases)} are both databases: give one")
    database = next((northbound.read_northbound(*each) for each in databases.items()), None)
    if files or not database:
        texts = {name: _decoded(files.pop(name)) for name in list(files)}
        host = read_dumps(str(path), texts, host_has_ovn=bool(database))
    else:
        host = Host()
    host.northbound = database
    if host.ovn_bridge and all(each.name != host.ovn_bridge for each in host.bridges):
        host.bridges.append(HostBridge(host.ovn_bridge))
    return host


def _files(path: Path) -> dict[str, bytes]:
    if not (path.is_dir() or path.is_file()):
        raise BadInput(f"there is no file or folder {path}")
    paths, size = [], 0
    for each in path.rglob("*") if path.is_dir() else [path]:
        is_hidden = any(part.startswith(".") for part in each.relative_to(path).parts)
        if each.is_file() and not is_hidden:
            paths.append(each)
            size += each.stat().st_size
            require_within_limits(path, len(paths), size)
    if path.is_file():
        with path.open("rb") as file:
            if path.suffix in _ARCHIVES or file.read(512)[_TAR_MAGIC] == b"ustar":
                return {f"{path}:{name}": own for name, own in read_archive(path).items()}
    return {str(each): each.read_bytes() for each in sorted(paths)}


def _decoded(saved: bytes) -> str:
    """Rules are ASCII, so other bytes can only be in what surrounds them."""
    return saved.decode(json.detect_encoding(saved), errors="replace")
