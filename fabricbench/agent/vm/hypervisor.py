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
def _errors_as_ours(doing: str) -> Iterator[None]:
    import libvirt

    try:
        yield
    except libvirt.libvirtError as error:
        raise FabricError(f"libvirt could not {doing}: {error}") from None


class Machine:
    def __init__(self, name: str, xml: str, folder: Path, connection: Any) -> None:
        self.name = name
        self.nic: str | None = None
        """The XML of the NIC that is plugged in."""
        self._is_paused = False
        self._console = folder / "console"
        with _errors_as_ours(f"start VM {name}"):
            self._domain = connection.createXML(xml)
            source = fromstring(self._domain.XMLDesc()).find(".//serial[@type='pty']/source")
        self.terminal = "" if source is None else source.attrib["path"]
        self.task = Task(int((_ROOT / "run/qemu" / f"{name}.pid").read_text()))
        self.shell = VmShell(name, folder / "control", self.task, self._report)

    def plug(self, nic: str) -> None:
        with _errors_as_ours(f"plug a NIC into {self.name}"):
            self._domain.attachDevice(nic)
        self.nic = nic

    def unplug(self) -> None:
        with _errors_as_ours(f"unplug the NIC of {self.name}"):
            self._domain.detachDevice(self.nic)
            # It waits only a few seconds for the guest to let go.
            if not holds_within(
                _UNPLUG_SECONDS, lambda: "<interface" not in self._domain.XMLDesc(), self
            ):
                raise FabricError(self._report("did not let go of its NIC"))
        self.nic = None

    def pause(self) -> None:
        if not self._is_paused:
            with _errors_as_ours(f"pause {self.name}"):
                self._domain.suspend()
        self._is_paused = True

    def resume(self) -> None:
        if self._is_paused:
            with _errors_as_ours(f"resume {self.name}"):
                self._domain.resume()
        self._is_paused = False

    def require_alive(self) -> None:
        if not self.task.is_alive():
            raise FabricError(self._report("died"))

    def _report(self, what: str) -> str:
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
        waiting = fabric.topology.every(VirtualMachine)
        while waiting:
            # More at once would only make each miss its deadline.
            cores = len(os.sched_getaffinity(0))
            booting, waiting = waiting[:cores], waiting[cores:]
            for node in booting:
                self._boot(node.name, images[node.name], shares_memory)
            for node in booting:
                self.machines[node.name].shell.ask(":", node.boot_seconds)
                self.machines[node.name].pause()

    def versions(self) -> dict[str, str]:
        found = {"libvirt": self._connection.getLibVersion(), "qemu": self._connection.getVersion()}
        dotted = {name: f"{n // 10**6}.{n // 1000 % 1000}.{n % 1000}" for name, n in found.items()}
        vms = "KVM" if self.kvm else "emulated"
        return dotted | {"VMs": f"{vms}, vhost-net" if self.vhost_net else vms}

    def _boot(self, name: str, image: VmImage, shares_memory: bool) -> None:
        folder = _ROOT / "vms" / name
        folder.mkdir(parents=True)
        xml = domain_xml.domain(name, image, folder, self.kvm, shares_memory)
        self.machines[name] = Machine(name, xml, folder, self._connection)

    def _connect(self) -> Any:
        import libvirt

        if not self.kvm and Path("/dev/kvm").exists():
            # libvirt would open it, whatever the CPU.
            (SCRATCH / "no-kvm").touch()
            linux.bind(SCRATCH / "no-kvm", "/dev/kvm")
            linux.make_read_only("/dev/kvm")
        _supply_accounts()
        (_ROOT / "etc").mkdir(parents=True)
        (_ROOT / "etc/qemu.conf").write_text(_QEMU_CONF)
        libvirt.registerErrorHandler(lambda *_: None, None)  # each is raised too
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


def _supply_accounts() -> None:
    shield.catch_writes("/etc")
    users, groups = {each.pw_name for each in pwd.getpwall()}, {g.gr_name for g in grp.getgrall()}
    with Path("/etc/passwd").open("a") as passwd, Path("/etc/group").open("a") as group:
        for name in _BUILT_IN_ACCOUNTS:
            passwd.write("" if name in users else f"{name}:x:0:0::/:/bin/false\n")
            group.write("" if name in groups else f"{name}:x:0:\n")
