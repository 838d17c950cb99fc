"""Read the few files of a sosreport that are about Open vSwitch, from a folder or an archive."""

import re
from pathlib import Path, PurePath

from fabricbench.replay.archive import opened, require_within_limits

_COMMANDS = "sos_commands"
_PLUGINS = ("openvswitch", "ovn_host")
# sos names each file after its command. That of a snap or a container has a prefix.
_DUMP = re.compile(
    r"ovs-vsctl.*_(show|list_.*)$|ovsdb-client_-f_list_dump$"
    r"|ovs-ofctl.*_(show|dump-(flows|groups|meters|tlv-map|ports-desc))_"
)
_DATABASES = ("conf.db", "ovnnb_db.db")
_FOLDERS_WITH_DATABASES = ("etc", "run", "usr", "var")


def files_in_folder(path: Path) -> dict[str, bytes] | None:
    """Return the wanted files, or None unless the folder is a sosreport or holds only one."""
    inside = list(path.iterdir())
    report = inside[0] if len(inside) == 1 and inside[0].name != _COMMANDS else path
    if not (report / _COMMANDS).is_dir():
        return None
    candidates: list[Path] = []
    for plugin in _PLUGINS:
        candidates += report.glob(f"{_COMMANDS}/{plugin}/*")
    for folder in _FOLDERS_WITH_DATABASES:
        candidates += report.glob(f"{folder}/**/*.db")
    files: dict[str, bytes] = {}
    size = 0
    for file in sorted(filter(_is_wanted, candidates)):
        # A link may lead out of the report, to this machine's own database.
        if file.is_file() and file.resolve().is_relative_to(report.resolve()):
            size += file.stat().st_size
            require_within_limits(path, len(files) + 1, size)
            files[str(file)] = file.read_bytes()
    return files


def files_in_archive(path: Path) -> dict[str, bytes] | None:
    """Return the wanted files, or None unless the tar is a sosreport. It is never unpacked."""
    files: dict[str, bytes] = {}
    size = 0
    is_a_report = False
    with opened(path) as archive:
        for member in archive:
            name = PurePath(member.name)
            is_a_report |= _COMMANDS in name.parts
            if _is_wanted(name) and not member.isdir():
                size += member.size
                require_within_limits(path, len(files) + 1, size)
                # sos leaves a link in the place of an output that it has cut to its size limit.
                content = archive.extractfile(member) if member.isreg() else None
                files[f"{path}:{name}"] = content.read() if content else b""
    return dict(sorted(files.items())) if is_a_report else None


def _is_wanted(file: PurePath) -> bool:
    if file.parent.parent.name == _COMMANDS and file.parent.name in _PLUGINS:
        return bool(_DUMP.search(file.name))
    return file.name in _DATABASES
