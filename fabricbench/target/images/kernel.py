"""Turn what the user gave as a kernel into an image and modules that can be booted."""

import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.packages import control_fields, is_deb, packages_named, real_path, unpacked
from fabricbench.model.images import Kernel
from fabricbench.target.images.modules import (
    FILE_SHARING,
    NEEDED_MODULES,
    ModuleFiles,
    built_files,
    index_modules,
    installed_files,
    missing_modules,
)

SYSTEM_ROOT = Path("/")

_FORMS = (
    "give a .deb or .rpm, an unpacked package, a build tree, or the version of an installed kernel"
)
_MODULE_ROOTS = ("lib/modules", "usr/lib/modules")
_SPLIT_PACKAGES = (
    "Most kernels come as several packages, one of them linux-modules or kernel-modules-core: "
    "give them all, joined by commas"
)

# Offsets in the x86 boot protocol's header (Documentation/arch/x86/boot.rst).
_HEADER_MAGIC = slice(0x202, 0x206)
_VERSION_POINTER = slice(0x20E, 0x210)
_VERSION_BASE = 0x200
_LOAD_FLAGS = slice(0x236, 0x238)
_FLAG_64_BIT = 1
_HEADER_BYTES = 0x10400


class _KernelFiles(NamedTuple):
    """A kernel's image and modules, before they have been checked and indexed."""

    image: Path
    release: str
    files: ModuleFiles
    indexed: Path | None = None
    """An installed kernel's folder of modules, which modprobe can read as it is."""


def find_kernel(spec: str, needed: Sequence[str] = NEEDED_MODULES) -> Kernel:
    """Find the kernel in .debs, an unpacked package, a build tree or an installed version."""
    try:
        image, release, files, indexed = _find(spec)
        missing = missing_modules(files, needed)
        if missing:
            raise BadInput(f"lacks these, as modules or built in: {', '.join(missing)}")
        sharing = [
            kind for kind, modules in FILE_SHARING.items() if not missing_modules(files, modules)
        ]
        is_for_a_guest = needed is NEEDED_MODULES  # A fabric's VMs share no files.
        if is_for_a_guest and not sharing:
            raise BadInput("lacks both 9p and virtiofs, by which a guest sees this machine's files")
        return Kernel(image, indexed or index_modules(files, release), release, tuple(sharing))
    except BadInput as fault:
        raise BadInput(f"kernel {spec!r}: {fault}") from None
    except OSError as error:
        raise BadInput(f"kernel {spec!r}: cannot read {error.filename}: {error.strerror}") from None


def installed_releases() -> list[str]:
    """Return the release of each kernel that is installed on this machine."""
    return list(_images_under(SYSTEM_ROOT))


def _find(spec: str) -> _KernelFiles:
    """Locate a kernel's files, whichever of the accepted forms `spec` has."""
    if not spec:
        raise BadInput(f"the name is empty; {_FORMS}")
    path = real_path(spec)
    if packages := packages_named(spec):
        for package in filter(is_deb, packages):
            _check_control_fields(package, is_alone=len(packages) == 1)
        return _from_package_root(unpacked(packages, "kernels"))
    if (path / "arch").is_dir():
        return _from_build_tree(path)
    if path.is_dir():
        return _from_package_root(path)
    installed = _images_under(SYSTEM_ROOT)
    if spec not in installed:
        versions = ", ".join(installed) or "none"
        raise BadInput(f"no such file, folder or installed version (installed: {versions})")
    return _with_installed_modules(installed[spec], SYSTEM_ROOT)


def _check_control_fields(package: Path, is_alone: bool) -> None:
    """Refuse a .deb for another architecture, or a lone one that only depends on a kernel."""
    try:
        fields = control_fields(package)
    except (FabricError, tarfile.TarError) as error:
        raise BadInput(f"{package.name} cannot be unpacked: {error}") from None
    architecture, depends = (str(fields.get(name, "")) for name in ("Architecture", "Depends"))
    if architecture not in ("amd64", "all"):
        raise BadInput(f"the package is for {architecture}, and guests are amd64")
    kernel_packages = re.findall(r"linux-(?:image|binary)-(?:unsigned-)?\d[^\s,]*", depends)
    if kernel_packages and is_alone:
        module_packages = re.findall(r"linux-(?:base|modules)-\d[^\s,]*", depends)
        to_download = ", ".join([kernel_packages[0], *module_packages])
        raise BadInput(f"a meta-package holds no kernel: download {to_download}")


def _images_under(root: Path) -> dict[str, Path]:
    """Return the kernel images below a root folder, by release. One in /boot is preferred."""
    images = {}
    for folder in _MODULE_ROOTS:
        for image in root.glob(f"{folder}/*/vmlinuz"):
            images[image.parent.name] = image
    for image in root.glob("boot/vmlinuz-*"):
        images[image.name.removeprefix("vmlinuz-")] = image
    return dict(sorted(images.items()))


def _from_package_root(root: Path) -> _KernelFiles:
    """Locate the one kernel in a folder into which packages were unpacked."""
    images = _images_under(root)
    if len(images) > 1:
        raise BadInput(f"holds several kernels ({', '.join(images)}): unpack each on its own")
    if images:
        (image,) = images.values()
        return _with_installed_modules(image, root)
    if any((root / folder).is_dir() for folder in _MODULE_ROOTS):
        raise BadInput(f"has modules but no boot/vmlinuz-*. {_SPLIT_PACKAGES}")
    raise BadInput(f"not a kernel, as it has no boot/vmlinuz-*; {_FORMS}")


def _with_installed_modules(image: Path, root: Path) -> _KernelFiles:
    """Pair an image with the modules of its release below a root folder."""
    release = _release_of(image)
    for module_root in _MODULE_ROOTS:
        folder = root / module_root / release
        files = installed_files(folder)
        if files:
            # A guest mounts its index over /lib/modules, so links into that would lead nowhere.
            is_indexed = root == Path("/") and (folder / "modules.dep").exists()
            return _KernelFiles(image, release, files, folder if is_indexed else None)
    raise BadInput(f"has no modules in lib/modules/{release}. {_SPLIT_PACKAGES}")


def _from_build_tree(tree: Path) -> _KernelFiles:
    image = tree / "arch/x86/boot/bzImage"
    if not image.is_file():
        raise BadInput("the tree has no arch/x86/boot/bzImage: run make there, for x86-64")
    return _KernelFiles(image, _release_of(image), built_files(tree))


def _release_of(image: Path) -> str:
    """Read what `uname -r` will say from an image's header. Its file name need not agree."""
    with image.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    flags = int.from_bytes(header[_LOAD_FLAGS], "little")
    version_at = _VERSION_BASE + int.from_bytes(header[_VERSION_POINTER], "little")
    release = re.match(rb"\d[\w.+~-]*", header[version_at:])
    if header[_HEADER_MAGIC] != b"HdrS" or not flags & _FLAG_64_BIT or not release:
        raise BadInput(f"{image.name} is not an x86-64 kernel image")
    return release[0].decode()
