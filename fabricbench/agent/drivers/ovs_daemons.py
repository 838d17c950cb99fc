"""The two daemons of one private Open vSwitch."""

import json
import re
import shutil
import socket
from pathlib import Path
from typing import Any

from fabricbench.agent.drivers.ovs_client import Database, control
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.process import Process
from fabricbench.agent.program import CountsCores, NamedThreads, holds_within
from fabricbench.errors import FabricError
from fabricbench.host.ovs_installation import LIBRARIES, find_ovs
from fabricbench.host.prefix import require_running_from
from fabricbench.topology import HOST

_OPENFLOW = "--protocols=OpenFlow10,OpenFlow13,OpenFlow14,OpenFlow15"
_DUMP_HEADER = re.compile(r"\s*(NXST|OFPST)_FLOW reply")


class OpenVSwitch:
    def __init__(self, fabric: LiveFabric, namespace: str) -> None:
        self.namespace = fabric.namespaces[namespace]
        self._timeout = fabric.timeout
        self._prefix, self._ovs = fabric.target.ovs, find_ovs(fabric.target.ovs)
        self._run = Path("/run/openvswitch" + ("" if namespace == HOST else f"-{namespace}"))
        self._socket = self._run / "db.sock"
        self._run.mkdir()
        folders = dict.fromkeys(("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR"), str(self._run))
        self._environment = self._ovs.environment | folders
        fabric.environments[namespace] |= self._environment
        database = self._run / "conf.db"
        self._spawn(self._ovs.tool, "create", database, self._ovs.schema).finish(self._timeout)
        server = self._start(self._ovs.server, database, f"--remote=punix:{self._socket}")
        self._server = server
        fabric.daemons.append(server)
        wait_for_database(server, self._socket, self._timeout)
        self._switch = self._start(self._ovs.switch, f"unix:{self._socket}")
        fabric.daemons.append(self._switch)
        is_userspace = fabric.target.datapath == "userspace"  # where the main thread forwards
        fabric.switches.append(self._switch.task if is_userspace else CountsCores(self._switch.pid))
        fabric.slow_paths.append(NamedThreads(self._switch.pid, "handler"))

    def version(self) -> str:
        version = self.ask("version").splitlines()[0].split()[-1]
        for daemon in (self._switch, self._server):
            require_running_from(self._prefix, daemon.pid, LIBRARIES)
        return version

    def database(self) -> Database:
        return Database(self._socket, self._ovs.schema, self._timeout, self._switch)

    def add_flows(self, bridge: str, flows: str) -> None:
        """As one bundle. The bindings speak no OpenFlow."""
        source = self._run / f"{bridge}.flows"
        lines = flows.lstrip("\ufeff").splitlines()
        # Blanked, so that a complaint's line number is still the user's.
        source.write_text("".join(f"{'' if _DUMP_HEADER.match(k) else k}\n" for k in lines))
        self._spawn("ovs-ofctl", "--bundle", "add-flows", bridge, source).finish(self._timeout)

    def ask(self, command: str, *arguments: str) -> str:
        path = self._run / f"ovs-vswitchd.{self._switch.pid}.ctl"
        return str(control(path, [command, *arguments], self._timeout, self._switch))

    def ofctl(self, command: str, bridge: str) -> str:
        argv = ["ovs-ofctl", _OPENFLOW, "--no-names", command, bridge]
        return self.namespace.output_of(argv, self._timeout, self._environment)

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """The database's rows, without the columns in which the switch reports its state."""
        schema = json.loads(self._ovs.schema.read_bytes())
        selects = [
            {
                "op": "select",
                "table": name,
                "where": [],
                "columns": [k for k, each in table["columns"].items() if not each.get("ephemeral")],
            }
            for name, table in schema["tables"].items()
        ]
        call = ["transact", schema["name"], *selects]
        answers = control(self._socket, call, self._timeout, self._server)
        return {name: each["rows"] for name, each in zip(schema["tables"], answers, strict=True)}

    def flows(self, bridge: str) -> list[str]:
        listing = self.ask("bridge/dump-flows", bridge).splitlines()
        return [flow for flow in listing if not flow.startswith("table_id=254")]  # internal

    def remove(self) -> None:
        """With its datapath, whose devices would outlast the daemon."""
        self.ask("exit", "--cleanup")
        self._switch.finish(self._timeout)
        shutil.rmtree(self._run)

    def _spawn(self, *argv: str | Path) -> Process:
        return self.namespace.spawn(argv, self._environment)

    def _start(self, *argv: str | Path) -> Process:
        return self._spawn(*argv, "--pidfile", "-vsyslog:off", "-vconsole:info")


def wait_for_database(server: Process, path: Path, timeout: float) -> None:
    """A daemon waits a second before it tries again, so it must not come too early."""

    def accepts() -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(path)) == 0

    if not holds_within(timeout, accepts, server):
        raise FabricError(server.report("did not open its socket"))


def greet(namespace: NetworkNamespace, peer: str, timeout: float) -> None:
    """The userspace datapath drops a tunnel's packets until it has overheard the peer's ARP."""
    namespace.spawn(["ping", "-c1", "-i0.2", "-w600", peer]).finish(timeout)
