"""A private VPP, and its binary API."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.program import holds_within
from fabricbench.errors import FabricError
from fabricbench.host import linux
from fabricbench.host.prefix import require_running_from
from fabricbench.host.programs import require_binding
from fabricbench.host.vpp_installation import LIBRARIES, PLUGINS, find_vpp

_RUN = Path("/run/vpp")
_API_SOCKET = _RUN / "api.sock"
_BUFFER_MIB = 128  # This is enough for the two VPPs of a comparison.
_COUNTER_LABELS = {"vpp_rx": "rx packets", "vpp_tx": "tx packets", "vpp_drops": "drops"}


class VppDaemon:
    """A running VPP with a client of its API. Making one starts it."""

    def __init__(self, fabric: LiveFabric) -> None:
        installation = find_vpp(fabric.target.vpp)
        require_binding("vpp_papi", extra="vpp")
        from vpp_papi import VPPApiClient

        _RUN.mkdir()
        self.pages = "default-hugepage" if _free_hugepage_mib() >= _BUFFER_MIB else "4k"
        # The plugins are behind a link, since VPP's syntax cannot quote a path with a space.
        (_RUN / "plugins").symlink_to(installation.plugins)
        (_RUN / "startup.conf").write_text(_startup_conf(self.pages))
        self.process = fabric.host.spawn(
            [installation.program, "-c", _RUN / "startup.conf"], installation.environment, _confine
        )
        fabric.daemons.append(self.process)
        self._api = VPPApiClient(
            apifiles=list(map(str, installation.api_files)),
            server_address=str(_API_SOCKET),
            read_timeout=fabric.timeout,
            async_thread=False,
        )
        if not holds_within(3 * fabric.timeout, _API_SOCKET.exists, self.process):
            raise FabricError(self.process.error_text("did not open its API socket"))
        self._api.connect("fabricbench")
        require_running_from(fabric.target.vpp, self.process.pid, LIBRARIES)
        # VPP pins itself to one core, which the traffic tools may need.
        os.sched_setaffinity(self.process.pid, os.sched_getaffinity(0))

    def call(self, name: str, **arguments: object) -> Any:
        """Make one API call and return its reply. Raise on a refusal, which vpp-papi does not."""
        try:
            reply = getattr(self._api.api, name)(**arguments)
        except (AttributeError, OSError) as error:
            self.process.ended_within(1)  # If it is going down, its last words say why.
            raise FabricError(self.process.error_text(f"did not take {name}: {error}")) from None
        if getattr(reply, "retval", 0):
            log = self._api.api.cli_inband(cmd="show logging").reply
            refusal = self.process.error_text(f"refused {name} with error {reply.retval}")
            raise FabricError("\n    ".join([refusal, *log.splitlines()[-10:]]))
        return reply

    def interface_counters(self) -> dict[str, float]:
        """Return the packets received, sent and dropped, summed over all interfaces."""
        listing = self.call("cli_inband", cmd="show interface").reply
        return {
            name: sum(map(int, re.findall(rf"{label} +(\d+)", listing)))
            for name, label in _COUNTER_LABELS.items()
        }

    def remove(self) -> None:
        """Kill VPP and delete its files."""
        self._api.disconnect()
        self.process.kill()
        shutil.rmtree(_RUN)


def _startup_conf(pages: str) -> str:
    """Return VPP's configuration, with packet buffers in pages of this size."""
    wanted = " ".join(f"plugin {name} {{ enable }}" for name in PLUGINS)
    return f"""
        unix {{ nodaemon runtime-dir {_RUN} cli-listen {_RUN}/cli.sock nosyslog }}
        socksvr {{ socket-name {_API_SOCKET} }}
        memory {{ main-heap-size 256M main-heap-page-size 4k }}
        statseg {{ page-size 4k }}
        buffers {{ page-size {pages} buffers-per-numa 16384 }}
        plugins {{ path {_RUN}/plugins plugin default {{ disable }} {wanted} }}
    """


def _free_hugepage_mib() -> int:
    facts = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    free = int(facts.get("HugePages_Free", 0)) - int(facts.get("HugePages_Rsvd", 0))
    return free * int(facts.get("Hugepagesize", 0)) // 1024


def _confine() -> None:
    """Keep the VPP that is about to start from the machine's shared memory and settings."""
    linux.unshare(linux.NEW_MOUNT)
    linux.mount_new("tmpfs", "/dev/shm")
    shield.freeze_machine_settings()  # VPP would raise the count of hugepages.
