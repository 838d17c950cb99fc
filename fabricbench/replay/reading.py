"""What --replay is given: a capture, a sosreport, a northbound database, or dumps."""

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
    files: dict[str, bytes]
    is_sosreport: bool = False
    withheld: set[Key] = field(default_factory=set)


def read_host(path: Path) -> Host:
    try:
        given = _input(path)
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror}") from None
    files = given.files
    databases = {name: saved for name, saved in files.items() if database_file.is_a_database(saved)}
    for name in databases:
        del files[name]
    of_switch, of_ovn = _named(databases, switch_database.NAME), _named(databases, northbound.NAME)
    if not (files or of_switch or of_ovn):
        of_ovn = databases  # which is then refused by its name
    if given.is_sosreport:
        database = _first_whole(of_ovn)
    else:
        database = next((northbound.read_northbound(*only) for only in _at_most_one(of_ovn)), None)
    if files or of_switch or not database:
        texts = {name: _decoded(files.pop(name)) for name in list(files)}
        dumps = Dumps(str(path), texts, given.is_sosreport)
        if not dumps.listings.tables["Bridge"]:
            for file, saved in _at_most_one(of_switch):
                switch_database.add_rows(dumps.listings, file, saved)
        host = dumps.host(has_ovn=bool(database))
    else:
        host = Host()
    if of_ovn and not database:
        host.leave_out("OVN itself, since the report's northbound database is damaged")
    host.northbound = database
    host.withheld |= given.withheld | (database.withheld if database else set())
    if host.ovn_bridge and all(each.name != host.ovn_bridge for each in host.bridges):
        host.bridges.append(HostBridge(host.ovn_bridge))
    return host


def _input(path: Path) -> _Input:
    if path.is_dir():
        if (files := sosreport.files_in_folder(path)) is not None:
            return _Input(files, is_sosreport=True)
        return _Input(_files_below(path))
    if not path.is_file():
        raise BadInput(f"there is no file or folder {path}")
    with path.open("rb") as file:
        is_archive = path.suffix in _ARCHIVES or file.read(512)[_TAR_MAGIC] == b"ustar"
    if not is_archive:
        require_within_limits(path, 1, path.stat().st_size)
        return _Input({str(path): path.read_bytes()})
    if (files := sosreport.files_in_archive(path)) is not None:
        return _Input(files, is_sosreport=True)
    files, withheld = read_archive(path)
    return _Input({f"{path}:{name}": saved for name, saved in files.items()}, withheld=withheld)


def _files_below(folder: Path) -> dict[str, bytes]:
    paths, size = [], 0
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden:
            paths.append(path)
            size += path.stat().st_size
            require_within_limits(folder, len(paths), size)
    return {str(path): path.read_bytes() for path in sorted(paths)}


def _named(databases: dict[str, bytes], name: str) -> dict[str, bytes]:
    """Return those of that name. Of equal copies, as a link and its file are, one is enough."""
    files = {
        saved: file for file, saved in databases.items() if database_file.is_named(saved, name)
    }
    return {file: saved for saved, file in files.items()}


def _at_most_one(databases: dict[str, bytes]) -> list[tuple[str, bytes]]:
    if len(databases) > 1:
        raise BadInput(f"{' and '.join(databases)} are both databases: give one")
    return list(databases.items())


def _first_whole(databases: dict[str, bytes]) -> Northbound | None:
    """sos cuts a large file short, and `sos clean` breaks its checksums. The flows then do."""
    for file, saved in databases.items():
        with suppress(BadInput):
            return northbound.read_northbound(file, saved)
    return None


def _decoded(saved: bytes) -> str:
    """Rules are ASCII, so other bytes can only be in what surrounds them."""
    return saved.decode(json.detect_encoding(saved), errors="replace")
