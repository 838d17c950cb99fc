"""The two daemons of one private Open vSwitch."""

import json
import re
import shutil
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from fabricbench.topology import HOST, OvsBridge, openflow

_OPENFLOW = "--protocols=OpenFlow10,OpenFlow13,OpenFlow14,OpenFlow15"
_DUMP_HEADER = re.compile(r"^ *(NXST|OFPST)_\w+ reply.*", re.MULTILINE)
_COMMANDS_AT_ONCE = 1000


class OpenVSwitch:
    def __init__(self, fabric: LiveFabric, namespace: str) -> None:
        self.namespace = fabric.namespaces[namespace]
        self._fabric, self._timeout = fabric, fabric.timeout
        self._run = Path("/run/openvswitch" + ("" if namespace == HOST else f"-{namespace}"))
        self._socket, self._file = self._run / "db.sock", self._run / "conf.db"
        self._run.mkdir()
        self._use(fabric.target.ovs)
        self._spawn(self._ovs.tool, "create", self._file, self._ovs.schema).finish(self._timeout)
        self._start_server()
        self._start_switch()

    def restart(self, prefix: Path | None) -> None:
        """Restart both daemons in the order of ovs-lib's `restart`, in which the datapath stays.

        Flows, groups and TLV maps are put back, as by ovs-save. That script leaves meters to a
        controller, and no flow that uses one loads without it, so they are put back here too.
        """
        bridges = self.tool(["ovs-vsctl", "list-br"]).split()
        saved = {each: self.saved(each) for each in bridges}
        self._stop(self._server)
        self._use(prefix)
        self._spawn(self._ovs.tool, "convert", self._file, self._ovs.schema).finish(self._timeout)
        self._start_server()
        self._stop(self._switch)
        for tasks in (self._fabric.switches, self._fabric.slow_paths):
            tasks[:] = [each for each in tasks if each.pid != self._switch.pid]
        waiting = ("Open_vSwitch", ".", "other_config", "flow-restore-wait=true")
        self.tool(["ovs-vsctl", "--no-wait", "add", *waiting])
        self._start_switch()
        self.tool(["ovs-vsctl", "set", "Open_vSwitch", ".", f"external_ids:pid={self._switch.pid}"])
        for bridge in saved.values():
            self.add_rules(bridge)
        self.tool(["ovs-vsctl", "remove", *waiting])

    @property
    def pid(self) -> int:
        return self._switch.pid

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._switch.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._switch.signal(signal.SIGCONT)

    def version(self) -> str:
        version = self.ask("version").splitlines()[0].split()[-1]
        for daemon in (self._switch, self._server):
            require_running_from(self._prefix, daemon.pid, LIBRARIES)
        return version

    def database(self) -> Database:
        return Database(self._socket, self._ovs.schema, self._timeout, self._switch)

    def configure(self, commands: Sequence[Sequence[str]]) -> None:
        """Run commands of ovs-vsctl, and return once the switch has applied them all.

        No batch waits for the switch. One may end between a port and its type, and from OVS 3.6
        an ovs-vsctl that waits exits with 65 if a new port does not work yet.
        """
        if not commands:
            return
        for first in range(0, len(commands), _COMMANDS_AT_ONCE):
            batch = commands[first : first + _COMMANDS_AT_ONCE]
            words = [word for command in batch for word in ("--", *command)]
            self.tool(["ovs-vsctl", "--no-wait", *words])
        # ovs-vsctl waits only after a change, and a step of the sequence number is a harmless one.
        number = int(self.tool(["ovs-vsctl", "get", "Open_vSwitch", ".", "next_cfg"]))
        self.tool(["ovs-vsctl", "set", "Open_vSwitch", ".", f"next_cfg={number + 1}"])

    def add_rules(self, bridge: OvsBridge) -> None:
        """The bindings speak no OpenFlow."""
        if bridge.tlv_map:
            self.tool(["ovs-ofctl", "add-tlv-map", bridge.name, bridge.tlv_map])
        for line, meter in enumerate(bridge.meters.splitlines(), 1):
            if meter.strip():
                with _blaming(bridge, "meters", line):
                    self.tool(["ovs-ofctl", "-OOpenFlow15", "add-meter", bridge.name, meter])
        if bridge.groups:
            source = self.file_of(bridge.groups, f"{bridge.name}.groups")
            with _blaming(bridge, "groups"):
                self.tool(["ovs-ofctl", "-OOpenFlow15", "add-groups", bridge.name, source])
        if bridge.flows:
            with _blaming(bridge, "flows"):
                self.add_flows(bridge.name, self.file_of(bridge.flows, f"{bridge.name}.flows"))

    def add_flows(self, bridge: str, source: str) -> None:
        """As one bundle, unless only OpenFlow 1.0 allows one of them, as a bare `strip_vlan`."""
        try:
            self.tool(["ovs-ofctl", "--bundle", "add-flows", bridge, source], 3 * self._timeout)
        except FabricError as error:
            if not re.search("usable flow formats|OFPBAC_MATCH_INCONSISTENT", str(error)):
                raise
            self.tool(["ovs-ofctl", "-OOpenFlow10", "add-flows", bridge, source], 9 * self._timeout)

    def file_of(self, rules: str, name: str) -> str:
        # Headers are blanked, so that a complaint's line number is still the user's.
        lines = _DUMP_HEADER.sub("", rules.lstrip("\ufeff"))
        (path := self._run / name).write_text(lines.replace("\r", "") + "\n")
        return str(path)

    def tool(self, argv: list[str], seconds: float = 0) -> str:
        """What one of this Open vSwitch's own commands prints."""
        return self.namespace.output_of(argv, seconds or self._timeout, self._environment)

    def ask(self, command: str, *arguments: str) -> str:
        path = self._run / f"ovs-vswitchd.{self._switch.pid}.ctl"
        return str(control(path, [command, *arguments], self._timeout, self._switch))

    def datapath(self, what: str) -> int:
        """Its `flows`, or the packets that have `missed` them or were `lost`."""
        return sum(map(int, re.findall(rf"\b{what}: ?(\d+)", self.ask("dpctl/show"))))

    def ofctl(self, command: str, bridge: str) -> str:
        return self.tool(["ovs-ofctl", _OPENFLOW, "--no-names", command, bridge])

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

    def _use(self, prefix: Path | None) -> None:
        self._prefix, self._ovs = prefix, find_ovs(prefix)
        folders = dict.fromkeys(("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR"), str(self._run))
        self._environment = self._ovs.environment | folders
        self._fabric.environments[self.namespace.name] |= self._environment

    def _start_server(self) -> None:
        self._server = self._start(self._ovs.server, self._file, f"--remote=punix:{self._socket}")
        wait_for_database(self._server, self._socket, self._timeout)

    def _start_switch(self) -> None:
        fabric, self._switch = self._fabric, self._start(self._ovs.switch, f"unix:{self._socket}")
        is_userspace = fabric.target.datapath == "userspace"  # where the main thread forwards
        fabric.switches.append(self._switch.task if is_userspace else CountsCores(self._switch.pid))
        fabric.slow_paths.append(NamedThreads(self._switch.pid, "handler"))

    def _stop(self, daemon: Process) -> None:
        self._fabric.daemons.remove(daemon)
        control(self._run / f"{daemon.name}.{daemon.pid}.ctl", ["exit"], self._timeout, daemon)
        if not daemon.ended_within(self._timeout):
            raise FabricError(daemon.report("does not end"))

    def saved(self, bridge: str) -> OvsBridge:
        flows, groups, meters, tlv_map = (
            self.tool(
                ["ovs-ofctl", "-OOpenFlow15", "--no-names", "--no-stats", f"dump-{k}", bridge]
            )
            for k in ("flows", "groups", "meters", "tlv-map")
        )
        return OvsBridge(
            bridge,
            flows=openflow.loadable(flows),
            groups="\n".join(re.findall("group_id=.*", groups)),
            meters="\n".join(
                " ".join(k.split()) for k in re.findall(r"meter=.*(?:\ntype=.*)*", meters)
            ),
            tlv_map=openflow.tlv_map(tlv_map),
        )

    def _spawn(self, *argv: str | Path) -> Process:
        return self.namespace.spawn(argv, self._environment)

    def _start(self, *argv: str | Path) -> Process:
        daemon = self._spawn(*argv, "--pidfile", "-vsyslog:off", "-vconsole:info")
        self._fabric.daemons.append(daemon)
        return daemon


@contextmanager
def _blaming(bridge: OvsBridge, kind: str, line: int = 0) -> Iterator[None]:
    """Its complaint gets the user's own file and line."""
    try:
        yield
    except FabricError as error:
        found = re.search(rf"\.{kind}:(\d+): (.*)", str(error))
        line, cause = (int(found[1]), found[2]) if found else (line, str(error))
        if not line:
            raise
        file, lines = bridge.origins.get(kind, (f"the {kind} of {bridge.name}", ()))
        line = lines[line - 1] if line <= len(lines) else line
        raise FabricError(f"{file}, line {line}: {cause}") from None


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
