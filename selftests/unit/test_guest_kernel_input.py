"""What --kernel accepts, and what it says about the rest. The kernels here are tiny fakes."""

import shutil
import subprocess

import pytest

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host import cache, programs, qemu
from fabricbench.target.images import kernel
from fabricbench.target.images.kernel import find_kernel
from fabricbench.target.images.modules import FILE_SHARING, NEEDED_MODULES, VM_MODULES

MODULES = (*NEEDED_MODULES, *FILE_SHARING["9p"])
RELEASE = "6.99.1+fake-amd64"

needs_tools = pytest.mark.skipif(
    not all(shutil.which(name, path=programs.SEARCH_PATH) for name in ("dpkg-deb", "depmod")),
    reason="needs dpkg-deb and depmod: apt-get install dpkg kmod",
)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/fabricbench/kernels"


@pytest.fixture
def root(tmp_path):
    """Give a folder for a kernel's files, with a space and accents in its path."""
    return tmp_path / "mes noyaux" / "dépaqueté"


def write(file, content=b""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def image(release=RELEASE, *, bits=64):
    """Return a bzImage that has only a header: its magic, its flag for 64 bits, and its release."""
    header = bytearray(0x400)
    header[0x202:0x206] = b"HdrS"
    header[0x20E:0x210] = (0x200).to_bytes(2, "little")
    header[0x236] = bits == 64
    return bytes(header) + f"{release} (builder@example) #1 SMP\0".encode()


def add_image(root, release=RELEASE):
    write(root / f"boot/vmlinuz-{release}", image(release))


def add_modules(root, names=MODULES, *, built_in=(), under="lib"):
    folder = root / under / "modules" / RELEASE
    for name in names:
        write(folder / f"kernel/net/{name}.ko")
    write(folder / "modules.builtin", "".join(f"kernel/{name}.ko\n" for name in built_in).encode())


def add_kernel(root):
    add_image(root)
    add_modules(root)


def pack(root, architecture="amd64", depends="kmod"):
    """Make a .deb of a folder, and return its path."""
    control = (
        f"Package: fake\nVersion: 1\nArchitecture: {architecture}\nDepends: {depends}\n"
        "Maintainer: nobody\nDescription: fake\n"
    )
    write(root / "DEBIAN/control", control.encode())
    (root / "DEBIAN").chmod(0o755)
    package = root.parent / "noyau é.deb"
    subprocess.run(["dpkg-deb", "--build", root, package], check=True, timeout=60)
    return package


def build_tree(tree, listed_as):
    """Make a kernel's build tree, whose modules.order lists its modules with this suffix."""
    write(tree / "arch/x86/boot/bzImage", image())
    for name in MODULES:
        write(tree / f"net/{name}.ko")
    write(tree / "modules.order", "".join(f"net/{name}{listed_as}\n" for name in MODULES).encode())


def refusal(spec):
    """Return the message with which a kernel is refused. It must be one line that names it."""
    with pytest.raises(BadInput) as raised:
        find_kernel(str(spec))
    message = str(raised.value)
    assert repr(str(spec)) in message
    assert "\n" not in message
    return message


@needs_tools
class TestAccepted:
    def test_a_package_is_read_without_temporary_files(self, root, monkeypatch):
        add_kernel(root)
        package = pack(root)
        monkeypatch.setenv("TMPDIR", "/proc")  # which takes no files
        assert find_kernel(str(package)).release == RELEASE

    def test_a_package_is_unpacked_once_whatever_its_name(self, root, cache_folder):
        add_kernel(root)
        package = pack(root)
        kernel = find_kernel(str(package))
        assert kernel.release == RELEASE
        assert kernel.image.is_relative_to(cache_folder)
        assert find_kernel(str(package.rename(root / "other.deb"))) == kernel

    def test_a_new_package_under_an_old_name_is_unpacked_anew(self, root):
        add_kernel(root)
        first = find_kernel(str(pack(root)))
        write(root / "boot/config")
        assert find_kernel(str(pack(root))).image != first.image

    @pytest.mark.parametrize("under", ["lib", "usr/lib"])
    def test_an_unpacked_package_is_indexed_elsewhere(self, root, under):
        add_image(root)
        add_modules(root, under=under)
        before = sorted(root.rglob("*"))
        kernel = find_kernel(str(root))
        assert "kernel/net/veth.ko:" in (kernel.modules / "modules.dep").read_text()
        assert sorted(root.rglob("*")) == before

    def test_a_relative_path_yields_absolute_ones(self, root, monkeypatch):
        add_kernel(root)
        monkeypatch.chdir(root.parent)
        assert find_kernel(root.name) == find_kernel(str(root))

    def test_a_built_in_module_counts_as_present(self, root):
        add_image(root)
        add_modules(root, names=[], built_in=[name.replace("_", "-") for name in MODULES])
        assert find_kernel(str(root)).release == RELEASE

    @pytest.mark.parametrize("listed_as", [".o", ".ko"])
    def test_a_build_tree(self, root, listed_as):
        build_tree(root, listed_as)
        kernel = find_kernel(str(root))
        assert (kernel.release, kernel.image) == (RELEASE, root / "arch/x86/boot/bzImage")
        assert (kernel.modules / "kernel/net/veth.ko").resolve() == root / "net/veth.ko"

    def test_a_rebuilt_tree_is_indexed_anew(self, root):
        build_tree(root, ".o")
        first = find_kernel(str(root))
        write(root / "net/veth.ko", b"rebuilt")
        assert find_kernel(str(root)).modules != first.modules

    @needs_tools
    def test_a_kernel_in_two_packages(self, root):
        add_image(root / "image")
        add_modules(root / "modules")
        packages = [pack(root / part).rename(root / f"{part}.deb") for part in ("image", "modules")]
        assert find_kernel(", ".join(map(str, packages))).release == RELEASE

    @needs_tools
    def test_a_vms_kernel_needs_no_9p(self, root):
        add_image(root)
        add_modules(root, VM_MODULES)
        assert find_kernel(str(root), VM_MODULES).release == RELEASE

    def test_an_installed_version(self, root, monkeypatch):
        add_kernel(root)
        add_image(root, "5.0.0")
        monkeypatch.setattr(kernel, "SYSTEM_ROOT", root)
        assert find_kernel(RELEASE).image == root / f"boot/vmlinuz-{RELEASE}"


class TestRefused:
    def test_an_unknown_version_lists_the_installed_ones(self, root, monkeypatch):
        add_kernel(root)
        monkeypatch.setattr(kernel, "SYSTEM_ROOT", root)
        assert f"installed: {RELEASE}" in refusal("6.0.0")

    @pytest.mark.parametrize("spec", ["/no/such.deb", "~nobody-at-all/linux"])
    def test_a_missing_path(self, spec):
        assert "no such file" in refusal(spec)

    def test_an_empty_name_is_not_the_current_folder(self):
        assert "empty" in refusal("")

    def test_a_file_that_is_no_package(self, root):
        assert "neither a .deb nor an .rpm" in refusal(write(root / "a.deb", b"<html>404</html>"))

    @needs_tools
    def test_a_truncated_package_leaves_nothing_in_the_cache(self, root, cache_folder):
        add_kernel(root)
        package = pack(root)
        package.write_bytes(package.read_bytes()[:-200])
        assert "cannot be unpacked" in refusal(package)
        assert not [entry for entry in cache_folder.iterdir() if entry.is_dir()]

    @needs_tools
    def test_a_package_of_something_else(self, root):
        write(root / "usr/bin/hello")
        assert "no boot/vmlinuz" in refusal(pack(root))

    @needs_tools
    def test_a_meta_package_names_the_real_one(self, root):
        package = pack(root, depends="linux-image-6.1.0-9-amd64 (= 6.1.27-1)")
        assert refusal(package).endswith("download linux-image-6.1.0-9-amd64")

    @needs_tools
    def test_a_package_for_another_architecture(self, root):
        add_kernel(root)
        assert "for arm64" in refusal(pack(root, architecture="arm64"))

    @pytest.mark.parametrize("content", [b"", b"MZ" + bytes(4096), image(bits=32)], ids=len)
    def test_an_image_that_is_not_x86_64(self, root, content):
        write(root / f"boot/vmlinuz-{RELEASE}", content)
        assert "not an x86-64 kernel image" in refusal(root)

    @pytest.mark.parametrize("add_half", [add_image, add_modules])
    def test_half_of_a_split_kernel(self, root, add_half):
        add_half(root)
        assert "joined by commas" in refusal(root)

    def test_missing_modules_are_named(self, root):
        add_image(root)
        add_modules(root, set(MODULES) - {"openvswitch", "veth", "9p"})
        assert refusal(root).endswith(": openvswitch, veth")
        add_modules(root, ["openvswitch", "veth"])
        assert "lacks both 9p and virtiofs" in refusal(root)
        add_modules(root, ["virtiofs"])
        assert find_kernel(str(root)).file_sharing == ("virtiofs",)

    def test_two_kernels_in_one_folder(self, root):
        add_kernel(root)
        add_image(root, "5.0.0")
        assert f"5.0.0, {RELEASE}" in refusal(root)

    def test_a_tree_that_was_not_built(self, root):
        write(root / "arch/x86/Makefile")
        assert "bzImage" in refusal(root)


def test_what_a_killed_unpacking_left_is_removed_and_not_trusted(cache_folder):
    leftover = write(cache_folder / "key.partial-abc/content/half")
    folder = cache.cached_folder("kernels", "key", lambda folder: write(folder / "whole"))
    assert [file.name for file in folder.iterdir()] == ["whole"]
    assert not leftover.exists()


def test_a_missing_program_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "SEARCH_PATH", str(tmp_path))
    with pytest.raises(MissingPrerequisite, match="apt-get install qemu-system-x86"):
        programs.require("qemu-system-x86_64")


@pytest.mark.parametrize(
    ("flags", "node_usable", "expected"),
    [("sse2 svm_lock", True, False), ("vmx", True, True), ("svm", False, False)],
)
def test_kvm_takes_a_cpu_flag_and_a_usable_node(
    tmp_path, monkeypatch, flags, node_usable, expected
):
    monkeypatch.setattr(qemu, "CPU_INFO", write(tmp_path / "cpu", f"flags : {flags}".encode()))
    monkeypatch.setattr(qemu.os, "access", lambda *_: node_usable)
    assert qemu.kvm_available() is expected
