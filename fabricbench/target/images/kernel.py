"""Turn what the user gave as a kernel into an image and modules that can be booted."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.packages import is_deb, packages_named, real_path, unpacked
from fabricbench.host.programs import output_of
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


class _Found(NamedTuple):
    image: Path
    release: str
    files: ModuleFiles
    indexed: Path | None = None
    """An installed kernel's folder of modules, which modprobe can read as it is."""


def find_kernel(spec: str, needed: Sequence[str] = NEEDED_MODULES) -> Kernel:
    """Find the kernel in .debs, an unpacked package, a build tree or an installed version."""
    try:
        image, release, files, indexed = _find(spec)
        if missing := missing_modules(files, needed):
            raise BadInput(f"lacks these, as modules or built in: {', '.join(missing)}")
        sharing = [name for name, own in FILE_SHARING.items() if not missing_modules(files, own)]
        if needed is NEEDED_MODULES and not sharing:
            raise BadInput("lacks both 9p and virtiofs, by which a guest sees this machine's files")
        return Kernel(image, indexed or index_modules(files, release), release, tuple(sharing))
    except BadInput as fault:
        raise BadInput(f"kernel {spec!r}: {fault}") from None
    except OSError as error:
        raise BadInput(f"kernel {spec!r}: cannot read {error.filename}: {error.strerror}") from None


def installed_releases() -> list[str]:
    return list(_images_under(SYSTEM_ROOT))


def _find(spec: str) -> _Found:
    if not spec:
        raise BadInput(f"the name is empty; {_FORMS}")
    path = real_path(spec)
    if packages := packages_named(spec):
        for each in filter(is_deb, packages):
            _check_control_fields(each, is_alone=len(packages) == 1)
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
    try:
        fields = output_of(
            "dpkg-deb", "--showformat=${Architecture}\n${Depends}", "--show", package
        )
    except FabricError as error:
        raise BadInput(f"{package.name} cannot be unpacked: {error}") from None
    architecture, _, depends = fields.decode(errors="replace").partition("\n")
    if architecture not in ("amd64", "all"):
        raise BadInput(f"the package is for {architecture}, and guests are amd64")
    real = re.findall(r"linux-(?:image|binary)-(?:unsigned-)?\d[^\s,]*", depends)
    if real and is_alone:
        others = re.findall(r"linux-(?:base|modules)-\d[^\s,]*", depends)
        raise BadInput(f"a meta-package holds no kernel: download {', '.join([real[0], *others])}")


def _images_under(root: Path) -> dict[str, Path]:
    beside_modules = {
        image.parent.name: image
        for folder in _MODULE_ROOTS
        for image in root.glob(f"{folder}/*/vmlinuz")
    }
    in_boot = {image.name.removeprefix("vmlinuz-"): image for image in root.glob("boot/vmlinuz-*")}
    return dict(sorted((beside_modules | in_boot).items()))


def _from_package_root(root: Path) -> _Found:
    images = _images_under(root)
    if len(images) > 1:
        raise BadInput(f"holds several kernels ({', '.join(images)}): unpack each on its own")
    if images:
        (image,) = images.values()
        return _with_installed_modules(image, root)
    if any((root / folder).is_dir() for folder in _MODULE_ROOTS):
        raise BadInput(f"has modules but no boot/vmlinuz-*. {_SPLIT_PACKAGES}")
    raise BadInput(f"not a kernel, as it has no boot/vmlinuz-*; {_FORMS}")


def _with_installed_modules(image: Path, root: Path) -> _Found:
    release = _release_of(image)
    for folder in _MODULE_ROOTS:
        if files := installed_files(root / folder / release):
            # A guest mounts its index over /lib/modules, so links into that would lead nowhere.
            is_indexed = root == Path("/") and (root / folder / release / "modules.dep").exists()
            return _Found(image, release, files, root / folder / release if is_indexed else None)
    raise BadInput(f"has no modules in lib/modules/{release}. {_SPLIT_PACKAGES}")


def _from_build_tree(tree: Path) -> _Found:
    image = tree / "arch/x86/boot/bzImage"
    if not image.is_file():
        raise BadInput("the tree has no arch/x86/boot/bzImage: run make there, for x86-64")
    return _Found(image, _release_of(image), built_files(tree))


def _release_of(image: Path) -> str:
    """What `uname -r` will say, which a file's name need not."""
    with image.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    flags = int.from_bytes(header[_LOAD_FLAGS], "little")
    version_at = _VERSION_BASE + int.from_bytes(header[_VERSION_POINTER], "little")
    release = re.match(rb"\d[\w.+~-]*", header[version_at:])
    if header[_HEADER_MAGIC] != b"HdrS" or not flags & _FLAG_64_BIT or not release:
        raise BadInput(f"{image.name} is not an x86-64 kernel image")
    return release[0].decode()
