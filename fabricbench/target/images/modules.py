"""A kernel's modules: which ones a guest needs, and an index of them that modprobe can read."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from fabricbench.host.cache import cached_folder
from fabricbench.host.programs import output_of

BOOT_MODULES = ("virtio_pci", "virtio_console", "overlay")
FILE_SHARING = {"9p": ("9pnet_virtio", "9p"), "virtiofs": ("virtiofs",)}
"""The modules for each way to share files. RHEL's kernels and QEMU have only virtiofs."""
PRELOADED_MODULES = ("openvswitch", "veth")
NEEDED_MODULES = (*PRELOADED_MODULES, "bridge", *BOOT_MODULES)
VM_MODULES = ("virtio_pci", "virtio_console", "virtio_net")

_DECOMPRESSORS = {".xz": "xz", ".zst": "zstd", ".gz": "gzip"}
_MODULE_SUFFIXES = (".ko", *(f".ko{suffix}" for suffix in _DECOMPRESSORS))
_LISTS = ("modules.order", "modules.builtin", "modules.builtin.modinfo")
# The guest has none of this hardware, and its drivers are most of what depmod would decompress.
_ABSENT_HARDWARE = (
    "kernel/sound/",
    "kernel/drivers/gpu/",
    "kernel/drivers/media/",
    "kernel/drivers/net/ethernet/",
    "kernel/drivers/net/wireless/",
    "kernel/drivers/scsi/",
    "kernel/drivers/staging/",
)

ModuleFiles = Mapping[str, Path]
"""Modules and lists of modules, by their place under /lib/modules/<release>."""


def installed_files(folder: Path) -> ModuleFiles:
    """Return the modules in a /lib/modules/<release> folder."""
    modules = {
        str(file.relative_to(folder)): file
        for file in folder.rglob("*.ko*")
        if file.name.endswith(_MODULE_SUFFIXES) and file.is_file()
    }
    return modules | _lists_in(folder)


def built_files(tree: Path) -> ModuleFiles:
    """Return the modules of a build tree's last build, placed as `make modules_install` would."""
    lists = _lists_in(tree)
    # modules.order names the .o files since Linux 6.2, and the .ko files before.
    built = [Path(line).with_suffix(".ko") for line in _lines(lists.get("modules.order"))]
    modules = {f"kernel/{name}": tree / name for name in built if (tree / name).is_file()}
    return modules | lists


def missing_modules(files: ModuleFiles, needed: Sequence[str]) -> list[str]:
    """Return the needed modules that are neither among `files` nor built in."""
    places = [*files, *_lines(files.get("modules.builtin"))]
    present = {Path(place).name.partition(".")[0].replace("-", "_") for place in places}
    return [name for name in needed if name not in present]


def loadable_modules(folder: Path) -> dict[str, Path]:
    """Return the modules that a guest could use, by their place without a compressor's suffix."""
    return {
        place.rpartition(".ko")[0]: file
        for place, file in installed_files(folder).items()
        if place.endswith(_MODULE_SUFFIXES) and not place.startswith(_ABSENT_HARDWARE)
    }


def index_modules(files: ModuleFiles, release: str) -> Path:
    """Return a cached /lib/modules/<release> folder that links to `files`.

    It has the index that modprobe needs, which packages lack.
    """
    wanted = {
        place: file for place, file in files.items() if not place.startswith(_ABSENT_HARDWARE)
    }
    modules = Path("lib/modules", release)

    def link_and_index(root: Path) -> None:
        for place, file in wanted.items():
            link = root / modules / place
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        # Some builds of kmod look under usr/lib.
        (root / "usr").symlink_to(".")
        output_of("depmod", "--basedir", root, release)

    key = f"modules-{_fingerprint(wanted, release)}"
    return cached_folder("kernels", key, link_and_index) / modules


def module_contents(modules: Path, names: Sequence[str]) -> list[bytes]:
    """Return the named modules and those they need, uncompressed, in the order to load them."""
    steps = output_of(
        "modprobe",
        *("--config", os.devnull, "--dirname", modules.parents[2], "--set-version", modules.name),
        *("--show-depends", "--all", *names),
    )
    files = []
    for step in os.fsdecode(steps).splitlines():
        if step.startswith("insmod "):  # The other lines name modules that are built in.
            files.append(Path(step.removeprefix("insmod ").rstrip()))
    return [_uncompressed(file) for file in dict.fromkeys(files)]


def _uncompressed(module: Path) -> bytes:
    if module.suffix == ".ko":
        return module.read_bytes()
    return output_of(_DECOMPRESSORS[module.suffix], "--decompress", "--stdout", module.resolve())


def _lists_in(folder: Path) -> dict[str, Path]:
    """Return the files in which a kernel's build lists its modules, by name."""
    return {name: folder / name for name in _LISTS if (folder / name).is_file()}


def _lines(file: Path | None) -> list[str]:
    return file.read_text(errors="replace").split() if file else []


def _fingerprint(files: ModuleFiles, release: str) -> str:
    """Return a cache key that changes when a module is rebuilt, as at each step of a bisection."""
    stamps = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files.values()]
    return hashlib.sha256(repr((release, sorted(stamps))).encode()).hexdigest()[:24]
