"""A private Docker engine. All that it writes lies in the sandbox's memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.process import Process
from fabricbench.agent.program import Task, holds_within
from fabricbench.errors import FabricError
from fabricbench.host import cgroups, linux
from fabricbench.host.programs import require
from fabricbench.model.images import SCRATCH, ContainerImage
from fabricbench.topology import Container, DockerBridge

SOCKET = Path("/run/docker.sock")
IMAGE = "fabricbench"
_ROOT = SCRATCH / "docker"
_MODULE_RULES = Path("/etc/modprobe.d/00-fabricbench.conf")
_SETTINGS = {
    "data-root": str(_ROOT / "data"),
    "exec-root": str(_ROOT / "exec"),
    "hosts": [f"unix://{SOCKET}"],
    "group": "root",
    "bip": DockerBridge.address,
    "storage-driver": "vfs",  # It needs nothing of the kernel, and the image is small.
    "exec-opts": ["native.cgroupdriver=cgroupfs"],  # The machine's systemd is out of reach.
    "userland-proxy": True,
    "log-level": "warn",
}


class Engine:
    """A dockerd with its API client. Making one starts the daemon and imports the tools' image."""

    def __init__(self, fabric: LiveFabric) -> None:
        import docker

        # Several engines start at once, perhaps on one slow core. A death is still seen at once.
        self.timeout = max(3 * fabric.timeout, Container.boot_seconds)
        image = fabric.prepared(ContainerImage)
        _ROOT.mkdir()
        (_ROOT / "daemon.json").write_text(json.dumps(_SETTINGS))
        self.daemon = Process(
            [require("dockerd"), "--config-file", _ROOT / "daemon.json"],
            before_exec=partial(_confine, image.cgroup, in_guest=bool(fabric.target.kernel)),
        )
        if not holds_within(self.timeout, SOCKET.exists, self.daemon):
            raise FabricError(self.daemon.error_text("did not open its socket"))
        with self.reporting_failure_to("start"):
            self.client = docker.APIClient(f"unix://{SOCKET}", "auto", timeout=self.timeout)
            self.version = str(self.client.version()["Version"])
            self.cgroup_version = str(self.client.info().get("CgroupVersion", 1))
            self.client.import_image_from_file(str(image.archive), IMAGE)

    @contextmanager
    def reporting_failure_to(self, action: str) -> Iterator[None]:
        """Turn an error of Docker's client in the block into a `FabricError` with dockerd's log."""
        from docker.errors import DockerException

        try:
            yield
        except (DockerException, OSError) as error:
            self.daemon.ended_within(1)  # If it is going down, its last words say why.
            raise FabricError(self.daemon.error_text(f"could not {action}: {error}")) from None

    def proxies(self) -> list[Task]:
        """Return the running docker-proxy processes, which serve the published ports."""
        tasks = [Task(int(folder.name)) for folder in Path("/proc").glob("[0-9]*")]
        return [task for task in tasks if task.name() == "docker-proxy" and task.is_alive()]


def _confine(cgroup: str, in_guest: bool) -> None:
    """Keep the dockerd that is about to start from changing the machine's files or settings."""
    linux.unshare(linux.NEW_MOUNT)
    cgroups.enter(cgroup)
    shield.catch_writes("/etc")
    if not in_guest:
        # Docker before 27 loads br_netfilter, which would filter the machine's own bridges too.
        _MODULE_RULES.parent.mkdir(exist_ok=True)
        _MODULE_RULES.write_text("install br_netfilter /bin/false\n")
    if Path("/opt").is_dir():
        shield.catch_writes("/opt")
    shield.freeze_machine_settings()  # dockerd would raise the kernel's key quota.
