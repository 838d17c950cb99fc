"""An emulated Debian 13 with systemd, cgroup v2, AppArmor, Docker, OVS, KVM and vhost-net."""

import hashlib
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import ovs

from fabricbench.host.cache import cached_folder
from fabricbench.host.programs import killed_with_parent, require

CHECKOUT = Path(__file__).parents[2]
PACKAGES = """
    systemd-sysv udev dbus apparmor linux-image-amd64 kmod procps iproute2 ethtool nftables
    iptables ipset iputils-ping iperf3 iperf sockperf nuttcp openvswitch-switch docker.io docker-cli
    ovn-central ovn-host containernetworking-plugins libvirt-daemon libvirt-daemon-driver-qemu
    qemu-system-x86 busybox libarchive13t64 xz-utils zstd python3 python3-libvirt
    python3-openvswitch
"""
SERVICE = """
[Unit]
After=multi-user.target docker.service openvswitch-switch.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=mount -t 9p -o trans=virtio,msize=512000 shared /mnt
ExecStart=sh -c 'sh -e /mnt/scenario.sh >/mnt/scenario.log 2>&1'
[Install]
WantedBy=graphical.target
"""
CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+svm,+npt"


def _requirements():
    """Return the Python packages to install. `ovs` has no wheel, so it comes with the checkout."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["docker"]]
    return [requirement for requirement in requirements if not requirement.startswith("ovs")]


def _make_disk(folder):
    """Put the machine's disk, kernel and initrd in a folder. At boot it runs /mnt/scenario.sh."""
    root = folder / "root"
    packages = f"--include={','.join(PACKAGES.split())}"
    subprocess.run([require("mmdebstrap"), "--variant=apt", packages, "trixie", root], check=True)
    site = "usr/local/lib/python3.13/dist-packages"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--python-version=3.13"]
    subprocess.run(
        [*pip, "--only-binary=:all:", f"--target={root / site}", *_requirements()], check=True
    )
    (root / "etc/systemd/system/scenario.service").write_text(SERVICE)
    (root / "etc/fstab").write_text("/dev/vda / ext4 defaults 0 0\n")
    for command in (f"python3 -m compileall -qq /{site}", "systemctl enable scenario"):
        subprocess.run(["chroot", root, *command.split()], check=True)
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(next(root.glob(f"boot/{name}-*")), folder / name)
    subprocess.run([require("mkfs.ext4"), "-q", "-d", root, folder / "disk", "6G"], check=True)
    shutil.rmtree(root)


def run_scenario(shared, script, cores=2, hours=2):
    """Boot, run `script` as root in a copy of the checkout, power off, and return its output.

    The machine sees the folder `shared` as /mnt.
    """
    recipe = json.dumps([PACKAGES, SERVICE, _requirements()]).encode()
    made = cached_folder("machines", hashlib.sha256(recipe).hexdigest()[:12], _make_disk)
    parts = ["fabricbench", "fixtures", "tests", "topologies", "selftests"]
    parts += ["conftest.py", "limits.toml", "pytest.ini"]
    parts += ["-C", Path(ovs.__file__).parents[1], "ovs"]
    subprocess.run(["tar", "-cf", shared / "checkout.tar", "-C", CHECKOUT, *parts], check=True)
    unpack = "mkdir /opt/checkout; cd /opt/checkout; tar -xf /mnt/checkout.tar"
    (shared / "scenario.sh").write_text(f"{unpack}\n{script}\n")
    qemu = [
        *killed_with_parent(require("qemu-system-x86_64")),
        *("-nodefaults", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-accel", "tcg", "-cpu", CPU, "-smp", str(cores), "-m", "6G"),
        *("-kernel", made / "vmlinuz", "-initrd", made / "initrd.img"),
        *("-append", "root=/dev/vda rw console=ttyS0 panic=-1 no_timer_check tsc=reliable"),
        *("-drive", f"file={made / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-virtfs", f"local,path={shared},mount_tag=shared,security_model=none"),
        *("-serial", f"file:{shared / 'console.log'}"),
    ]
    subprocess.run(qemu, check=True, timeout=3600 * hours)
    return (shared / "scenario.log").read_text()
