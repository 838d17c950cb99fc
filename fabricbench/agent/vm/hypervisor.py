"""A private libvirt, embedded in the agent, and the VMs that it has booted."""

import grp
import os
import pwd
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.program import Task, holds_within, with_log
from fabricbench.agent.vm import domain_xml
from fabricbench.agent.vm.shell import VmShell
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host import linux
from fabricbench.host.qemu import kvm_available
from fabricbench.model.images import SCRATCH, VmImage, VmImages
from fabricbench.topology import VhostUser, VirtualMachine

_ROOT = SCRATCH / "libvirt"
_QEMU_CONF = """
user = "root"
group = "root"
dynamic_ownership = 0
remember_owner = 0
security_driver = "none"
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
"""
# libvirt looks up the accounts that it was built with before it reads the above.
_BUILT_IN_ACCOUNTS = ("libvirt-qemu", "qemu", "kvm")
_UNPLUG_SECONDS = 60
_COMPLAINT = re.compile("qemu-(system-x86_64|kvm): |shutting down")


@contextmanager
def _reporting_failure_to(action: str) -> Iterator[None]:
    """Turn an error of libvirt in the block into a `FabricError` that names the action."""
    import libvirt

    try:
        yield
    except libvirt.libvirtError as error:
        raise FabricError(f"libvirt could not {action}: {error}") from None


class Machine:
    """One running VM. Making one starts it, but does not wait for it to boot."""

    def __init__(self, name: str, xml: str, folder: Path, connection: Any) -> None:
        self.name = name
        self.nic: str | None = None
        """The XML of the NIC that is plugged in."""
        self._is_paused = False
        self._console = folder / "console"
        with _reporting_failure_to(f"start VM {name}"):
            self._domain = connection.createXML(xml)
            source = fromstring(self._domain.XMLDesc()).find(".//serial[@type='pty']/source")
        self.terminal = "" if source is None else source.attrib["path"]
        """The device on which the VM has a shell for the user."""
        qemu_pid = int((_ROOT / "run/qemu" / f"{name}.pid").read_text())
        self.task = Task(qemu_pid)
        self.shell = VmShell(name, folder / "control", self.task, self._report)

    def plug(self, nic: str) -> None:
        """Hot-plug the NIC that this XML describes."""
        with _reporting_failure_to(f"plug a NIC into {self.name}"):
            self._domain.attachDevice(nic)
        self.nic = nic

    def unplug(self) -> None:
        """Remove the NIC, and wait until the guest has let go of it."""

        def is_gone() -> bool:
            return "<interface" not in self._domain.XMLDesc()

        with _reporting_failure_to(f"unplug the NIC of {self.name}"):
            self._domain.detachDevice(self.nic)
            # libvirt itself waits only a few seconds for the guest.
            if not holds_within(_UNPLUG_SECONDS, is_gone, self):
                raise FabricError(self._report("did not let go of its NIC"))
        self.nic = None

    def pause(self) -> None:
        if not self._is_paused:
            with _reporting_failure_to(f"pause {self.name}"):
                self._domain.suspend()
        self._is_paused = True

    def resume(self) -> None:
        if self._is_paused:
            with _reporting_failure_to(f"resume {self.name}"):
                self._domain.resume()
        self._is_paused = False

    def require_alive(self) -> None:
        if not self.task.is_alive():
            raise FabricError(self._report("died"))

    def _report(self, what: str) -> str:
        """Word an error: what the VM did, the end of its console, and QEMU's complaints."""
        console = self._console.read_text(errors="replace")
        log = (_ROOT / "log/qemu" / f"{self.name}.log").read_text(errors="replace")
        complaints = [line for line in log.splitlines() if _COMPLAINT.search(line)]
        heading = f"VM {self.name} {what}. Its console:"
        return with_log(heading, "\n".join([console, *complaints]), lines=60)


class Hypervisor:
    """Boots a topology's VMs. Later topologies in the sandbox have the same ones."""

    def __init__(self, fabric: LiveFabric) -> None:
        self.kvm = kvm_available()
        self.vhost_net = self.kvm and os.access("/dev/vhost-net", os.R_OK | os.W_OK)
        self._connection = self._connect()
        self.machines: dict[str, Machine] = {}
        shares_memory = bool(fabric.topology.every(VhostUser))
        images = fabric.prepared(VmImages).by_node
        nodes = fabric.topology.every(VirtualMachine)
        # Booting more than one VM on each core would only make them all miss their deadlines.
        cores = len(os.sched_getaffinity(0))
        for first in range(0, len(nodes), cores):
            booting = nodes[first : first + cores]
            for node in booting:
                self._boot(node.name, images[node.name], shares_memory)
            for node in booting:
                machine = self.machines[node.name]
                machine.shell.ask(":", node.boot_seconds)  # The shell answers once it has booted.
                machine.pause()

    def versions(self) -> dict[str, str]:
        """Return the versions of libvirt and QEMU, and how the VMs are accelerated."""
        acceleration = "KVM" if self.kvm else "emulated"
        if self.vhost_net:
            acceleration += ", vhost-net"
        return {
            "libvirt": _dotted(self._connection.getLibVersion()),
            "qemu": _dotted(self._connection.getVersion()),
            "VMs": acceleration,
        }

    def _boot(self, name: str, image: VmImage, shares_memory: bool) -> None:
        folder = _ROOT / "vms" / name
        folder.mkdir(parents=True)
        xml = domain_xml.domain(name, image, folder, self.kvm, shares_memory)
        self.machines[name] = Machine(name, xml, folder, self._connection)

    def _connect(self) -> Any:
        """Start libvirt's QEMU driver inside this process, and return the connection to it."""
        import libvirt

        if not self.kvm and Path("/dev/kvm").exists():
            # Hide the device, which libvirt would open whether or not the CPU has KVM.
            (SCRATCH / "no-kvm").touch()
            linux.bind(SCRATCH / "no-kvm", "/dev/kvm")
            linux.make_read_only("/dev/kvm")
        _supply_accounts()
        (_ROOT / "etc").mkdir(parents=True)
        (_ROOT / "etc/qemu.conf").write_text(_QEMU_CONF)
        libvirt.registerErrorHandler(lambda *_: None, None)  # Each error is raised anyway.
        libvirt.virEventRegisterDefaultImpl()

        def run_events() -> None:
            while libvirt.virEventRunDefaultImpl() == 0:
                pass

        threading.Thread(target=run_events, daemon=True).start()
        try:
            return libvirt.open(f"qemu:///embed?root={_ROOT}")
        except libvirt.libvirtError as error:
            if "module" in str(error) or "no connection driver" in str(error):
                raise MissingPrerequisite(
                    f"libvirt has no QEMU driver ({error}): use ./run, or "
                    "`apt-get install libvirt-daemon-driver-qemu`"
                ) from None
            raise FabricError(f"libvirt did not start: {error}") from None


def _dotted(version: int) -> str:
    """Turn libvirt's form of a version, such as 9000001, into 9.0.1."""
    return f"{version // 1_000_000}.{version // 1000 % 1000}.{version % 1000}"


def _supply_accounts() -> None:
    """Add the users and groups that libvirt looks up, as aliases of root, in this sandbox only."""
    shield.catch_writes("/etc")
    users = {user.pw_name for user in pwd.getpwall()}
    groups = {group.gr_name for group in grp.getgrall()}
    with Path("/etc/passwd").open("a") as passwd_file, Path("/etc/group").open("a") as group_file:
        for name in _BUILT_IN_ACCOUNTS:
            if name not in users:
                passwd_file.write(f"{name}:x:0:0::/:/bin/false\n")
            if name not in groups:
                group_file.write(f"{name}:x:0:\n")
