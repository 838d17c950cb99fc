"""A kernel's modules: which ones a guest needs, and an index of them that modprobe can read."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from fabricbench.host.cache import cached_folder
from fabricbench.host.programs import output_of

BOOT_MODULES = ("virtio_pci", "virtio_console", "overlay")
FILE_SHARING = {"9p": ("9pnet_virtio", "9p"), "virtiofs": ("virtiofs",)}
"""A guest needs one. RHEL's kernels and QEMU have only the second."""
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
"""Files by their place under /lib/modules/<release>."""


def installed_files(folder: Path) -> ModuleFiles:
    """The modules in a /lib/modules/<release> folder."""
    modules = {
        str(file.relative_to(folder)): file
        for file in folder.rglob("*.ko*")
        if file.name.endswith(_MODULE_SUFFIXES) and file.is_file()
    }
    return modules | _lists_in(folder)


def built_files(tree: Path) -> ModuleFiles:
    """The modules of a build tree's last build, placed as `make modules_install` would."""
    lists = _lists_in(tree)
    # modules.order names the .o files since Linux 6.2, and the .ko files before.
    built = [Path(line).with_suffix(".ko") for line in _lines(lists.get("modules.order"))]
    return {f"kernel/{name}": tree / name for name in built if (tree / name).is_file()} | lists


def missing_modules(files: ModuleFiles, needed: Sequence[str]) -> list[str]:
    """The needed modules that are neither among `files` nor built in."""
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
    """A /lib/modules/<release> folder of links to `files`, with the index that packages lack."""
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
    """These modules and what they need, uncompressed, in the order to load them."""
    steps = output_of(
        "modprobe",
        *("--config", os.devnull, "--dirname", modules.parents[2], "--set-version", modules.name),
        *("--show-depends", "--all", *names),
    )
    files = dict.fromkeys(
        Path(step.removeprefix("insmod ").rstrip())
        for step in os.fsdecode(steps).splitlines()
        if step.startswith("insmod ")
    )
    return [_uncompressed(file) for file in files]


def _uncompressed(module: Path) -> bytes:
    if module.suffix == ".ko":
        return module.read_bytes()
    return output_of(_DECOMPRESSORS[module.suffix], "--decompress", "--stdout", module.resolve())


def _lists_in(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in _LISTS if (folder / name).is_file()}


def _lines(file: Path | None) -> list[str]:
    return file.read_text(errors="replace").split() if file else []


def _fingerprint(files: ModuleFiles, release: str) -> str:
    """Changes when a module is rebuilt, as it is at each step of a bisection."""
    stamps = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files.values()]
    return hashlib.sha256(repr((release, sorted(stamps))).encode()).hexdigest()[:24]
