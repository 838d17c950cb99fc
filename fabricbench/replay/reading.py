"""Read what --replay is given: a capture, a sosreport, a northbound database, or dumps."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge, Key, Northbound
from fabricbench.replay import database_file, northbound, sosreport, switch_database
from fabricbench.replay.archive import read_archive, require_within_limits
from fabricbench.replay.dumps import Dumps

_ARCHIVES = {".tar", ".tgz", ".txz", ".gz", ".xz", ".bz2", ".zip"}
_TAR_MAGIC = slice(257, 262)


@dataclass
class _Input:
    """This holds the content of each file that --replay leads to, by a name for messages."""

    files: dict[str, bytes]
    is_sosreport: bool = False
    withheld: set[Key] = field(default_factory=set)


def read_host(path: Path) -> Host:
    """Return the host that a file or a folder describes, or raise BadInput."""
    try:
        source = _read_input(path)
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror}") from None
    databases = _take_databases(source.files)
    switch_databases = _databases_named(databases, switch_database.NAME)
    ovn_databases = _databases_named(databases, northbound.NAME)
    has_switch = bool(source.files or switch_databases)
    if not (has_switch or ovn_databases):
        ovn_databases = databases  # so that the refusal says which database it is

    ovn = _first_whole(ovn_databases) if source.is_sosreport else _only_northbound(ovn_databases)
    if has_switch or not ovn:
        host = _read_switch(path, source, switch_databases, has_ovn=bool(ovn))
    else:
        host = Host()
    if ovn_databases and not ovn:
        host.leave_out("OVN itself, since the report's northbound database is damaged")
    host.northbound = ovn
    host.withheld |= source.withheld
    if ovn:
        host.withheld |= ovn.withheld
    if host.ovn_bridge and all(bridge.name != host.ovn_bridge for bridge in host.bridges):
        host.bridges.append(HostBridge(host.ovn_bridge))
    return host


def _read_switch(path: Path, source: _Input, databases: dict[str, bytes], has_ovn: bool) -> Host:
    """Read the dumps. The switch's own database is used only if no listing names a bridge."""
    texts = {name: _decoded(source.files.pop(name)) for name in list(source.files)}
    dumps = Dumps(str(path), texts, source.is_sosreport)
    if databases and not dumps.listings.tables["Bridge"]:
        switch_database.add_rows(dumps.listings, *_the_only(databases))
    return dumps.host(has_ovn)


def _take_databases(files: dict[str, bytes]) -> dict[str, bytes]:
    """Remove the databases from `files`, and return them."""
    names = [name for name, saved in files.items() if database_file.is_a_database(saved)]
    return {name: files.pop(name) for name in names}


def _read_input(path: Path) -> _Input:
    if path.is_dir():
        files = sosreport.files_in_folder(path)
        if files is not None:
            return _Input(files, is_sosreport=True)
        return _Input(_files_below(path))
    if not path.is_file():
        raise BadInput(f"there is no file or folder {path}")
    with path.open("rb") as file:
        is_archive = path.suffix in _ARCHIVES or file.read(512)[_TAR_MAGIC] == b"ustar"
    if not is_archive:
        require_within_limits(path, 1, path.stat().st_size)
        return _Input({str(path): path.read_bytes()})
    files = sosreport.files_in_archive(path)
    if files is not None:
        return _Input(files, is_sosreport=True)
    files, withheld = read_archive(path)
    return _Input({f"{path}:{name}": saved for name, saved in files.items()}, withheld=withheld)


def _files_below(folder: Path) -> dict[str, bytes]:
    """Read every file below a folder, except hidden ones."""
    paths = []
    size = 0
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden:
            paths.append(path)
            size += path.stat().st_size
            require_within_limits(folder, len(paths), size)
    return {str(path): path.read_bytes() for path in sorted(paths)}


def _databases_named(databases: dict[str, bytes], name: str) -> dict[str, bytes]:
    """Return the databases of that name. Equal copies, such as a link and its file, count once."""
    file_by_content = {
        saved: file for file, saved in databases.items() if database_file.is_named(saved, name)
    }
    return {file: saved for saved, file in file_by_content.items()}


def _the_only(databases: dict[str, bytes]) -> tuple[str, bytes]:
    """Return the file name and the content of the one database, and refuse several."""
    if len(databases) > 1:
        raise BadInput(f"{' and '.join(databases)} are both databases: give one")
    return next(iter(databases.items()))


def _only_northbound(databases: dict[str, bytes]) -> Northbound | None:
    return northbound.read_northbound(*_the_only(databases)) if databases else None


def _first_whole(databases: dict[str, bytes]) -> Northbound | None:
    """Return the first of a sosreport's northbound databases that is undamaged, if any.

    sos cuts a large file short, and `sos clean` breaks its checksums. The dumped flows are then
    used in its place.
    """
    for file, saved in databases.items():
        with suppress(BadInput):
            return northbound.read_northbound(file, saved)
    return None


def _decoded(saved: bytes) -> str:
    """Decode a dump leniently.

    Rules are ASCII, so odd bytes can only be in the text around them.
    """
    return saved.decode(json.detect_encoding(saved), errors="replace")
