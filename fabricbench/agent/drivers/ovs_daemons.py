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

from fabricbench.agent.drivers.ovs_client import Database, call_daemon
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.process import Process
from fabricbench.agent.program import NamedThreads, UnpinnableMainThread, holds_within
from fabricbench.errors import FabricError
from fabricbench.host.ovs_installation import LIBRARIES, find_ovs
from fabricbench.host.prefix import require_running_from
from fabricbench.topology import HOST, OvsBridge, openflow

_OPENFLOW = "--protocols=OpenFlow10,OpenFlow13,OpenFlow14,OpenFlow15"
_DUMP_HEADER = re.compile(r"^ *(NXST|OFPST)_\w+ reply.*", re.MULTILINE)
_COMMANDS_AT_ONCE = 1000


class OpenVSwitch:
    """An ovsdb-server and an ovs-vswitchd in one namespace. Making one starts them."""

    def __init__(self, fabric: LiveFabric, namespace: str) -> None:
        self.namespace = fabric.namespaces[namespace]
        self._fabric = fabric
        self._timeout = fabric.timeout
        suffix = "" if namespace == HOST else f"-{namespace}"
        self._folder = Path(f"/run/openvswitch{suffix}")
        self._socket = self._folder / "db.sock"
        self._file = self._folder / "conf.db"
        self._folder.mkdir()
        self._use_installation(fabric.target.ovs)
        self._spawn(self._ovs.tool, "create", self._file, self._ovs.schema).finish(self._timeout)
        self._start_server()
        self._start_switch()

    def restart(self, prefix: Path | None) -> None:
        """Restart both daemons, from the installation under `prefix` or else the system's.

        The order is that of ovs-lib's `restart`, in which the datapath stays.

        Flows, groups and TLV maps are put back, as by ovs-save. That script leaves meters to a
        controller, and no flow that uses one loads without it, so they are put back here too.
        """
        bridges = self.run_tool(["ovs-vsctl", "list-br"]).split()
        saved_bridges = [self.dump_rules(bridge) for bridge in bridges]
        self._stop(self._server)
        self._use_installation(prefix)
        self._spawn(self._ovs.tool, "convert", self._file, self._ovs.schema).finish(self._timeout)
        self._start_server()
        self._stop(self._switch)
        for tasks in (self._fabric.switches, self._fabric.slow_paths):
            tasks[:] = [task for task in tasks if task.pid != self._switch.pid]
        restore_wait = ("Open_vSwitch", ".", "other_config", "flow-restore-wait=true")
        self.run_tool(["ovs-vsctl", "--no-wait", "add", *restore_wait])
        self._start_switch()
        # ovs-vsctl returns from a change only once the new ovs-vswitchd has its bridges.
        self.run_tool(
            ["ovs-vsctl", "set", "Open_vSwitch", ".", f"external_ids:pid={self._switch.pid}"]
        )
        for bridge in saved_bridges:
            self.add_rules(bridge)
        self.run_tool(["ovs-vsctl", "remove", *restore_wait])

    @property
    def pid(self) -> int:
        """The process id of ovs-vswitchd."""
        return self._switch.pid

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop ovs-vswitchd for the block."""
        self._switch.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._switch.signal(signal.SIGCONT)

    def version(self) -> str:
        """Return ovs-vswitchd's version. Raise if a daemon runs code of another installation."""
        version = self.appctl("version").splitlines()[0].split()[-1]
        for daemon in (self._switch, self._server):
            require_running_from(self._prefix, daemon.pid, LIBRARIES)
        return version

    def database(self) -> Database:
        """Return a new client of the configuration database, for a `with` block."""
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
            argv = ["ovs-vsctl", "--no-wait"]
            for command in batch:
                argv += ["--", *command]
            self.run_tool(argv)
        # ovs-vsctl waits only after a change, and a step of the sequence number is a harmless one.
        number = int(self.run_tool(["ovs-vsctl", "get", "Open_vSwitch", ".", "next_cfg"]))
        self.run_tool(["ovs-vsctl", "set", "Open_vSwitch", ".", f"next_cfg={number + 1}"])

    def add_rules(self, bridge: OvsBridge) -> None:
        """Load a bridge's TLV map, meters, groups and flows.

        This uses ovs-ofctl, since the Python bindings speak no OpenFlow.
        """
        if bridge.tlv_map:
            self.run_tool(["ovs-ofctl", "add-tlv-map", bridge.name, bridge.tlv_map])
        for line, meter in enumerate(bridge.meters.splitlines(), 1):
            if meter.strip():
                with _naming_the_users_line(bridge, "meters", line):
                    self.run_tool(["ovs-ofctl", "-OOpenFlow15", "add-meter", bridge.name, meter])
        if bridge.groups:
            source = self.file_of(bridge.groups, f"{bridge.name}.groups")
            with _naming_the_users_line(bridge, "groups"):
                self.run_tool(["ovs-ofctl", "-OOpenFlow15", "add-groups", bridge.name, source])
        if bridge.flows:
            with _naming_the_users_line(bridge, "flows"):
                self.add_flows(bridge.name, self.file_of(bridge.flows, f"{bridge.name}.flows"))

    def add_flows(self, bridge: str, source: str) -> None:
        """Load the flows in the file `source` as one bundle.

        If one of them is valid only in OpenFlow 1.0, as a bare `strip_vlan` is, load them one by
        one instead. That version has no bundles.
        """
        try:
            self.run_tool(["ovs-ofctl", "--bundle", "add-flows", bridge, source], 3 * self._timeout)
        except FabricError as error:
            if not re.search("usable flow formats|OFPBAC_MATCH_INCONSISTENT", str(error)):
                raise
            self.run_tool(
                ["ovs-ofctl", "-OOpenFlow10", "add-flows", bridge, source], 9 * self._timeout
            )

    def file_of(self, rules: str, name: str) -> str:
        """Write rules, perhaps pasted from a dump, to a file for ovs-ofctl. Return its path."""
        # A dump's headers become blank lines, so that an error's line number is still the user's.
        lines = _DUMP_HEADER.sub("", rules.lstrip("\ufeff"))
        path = self._folder / name
        path.write_text(lines.replace("\r", "") + "\n")
        return str(path)

    def run_tool(self, argv: list[str], seconds: float = 0) -> str:
        """Run one of this Open vSwitch's own programs, and return its standard output."""
        return self.namespace.output_of(argv, seconds or self._timeout, self._environment)

    def appctl(self, command: str, *arguments: str) -> str:
        """Send ovs-vswitchd a command of `ovs-appctl`, and return its answer."""
        path = self._folder / f"ovs-vswitchd.{self._switch.pid}.ctl"
        return str(call_daemon(path, [command, *arguments], self._timeout, self._switch))

    def datapath_count(self, what: str) -> int:
        """Return a count of `dpctl/show`: the cached `flows`, or the packets `missed` or `lost`."""
        counts = re.findall(rf"\b{what}: ?(\d+)", self.appctl("dpctl/show"))
        return sum(map(int, counts))

    def ofctl(self, command: str, bridge: str, *options: str) -> str:
        """Run a command of ovs-ofctl on a bridge, and return its output, with ports as numbers."""
        return self.run_tool(["ovs-ofctl", _OPENFLOW, "--no-names", *options, command, bridge])

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """Return each table's rows, without the columns in which the switch reports its state."""
        schema = json.loads(self._ovs.schema.read_bytes())
        selects = []
        for name, table in schema["tables"].items():
            columns = [
                column
                for column, definition in table["columns"].items()
                if not definition.get("ephemeral")
            ]
            selects.append({"op": "select", "table": name, "where": [], "columns": columns})
        call = ["transact", schema["name"], *selects]
        answers = call_daemon(self._socket, call, self._timeout, self._server)
        return {
            name: answer["rows"] for name, answer in zip(schema["tables"], answers, strict=True)
        }

    def flows(self, bridge: str) -> list[str]:
        """Return a bridge's OpenFlow flows, without those of OVS's internal table 254."""
        listing = self.appctl("bridge/dump-flows", bridge).splitlines()
        return [flow for flow in listing if not flow.startswith("table_id=254")]

    def dump_rules(self, bridge: str) -> OvsBridge:
        """Return the rules that a bridge has now, in a form that `add_rules` can load again."""

        def dump(what: str) -> str:
            options = ["-OOpenFlow15", "--no-names", "--no-stats"]
            return self.run_tool(["ovs-ofctl", *options, f"dump-{what}", bridge])

        flows = openflow.loadable(dump("flows"))
        groups = re.findall("group_id=.*", dump("groups"))
        # A dump gives each band of a meter a line of its own.
        meters = re.findall(r"meter=.*(?:\ntype=.*)*", dump("meters"))
        return OvsBridge(
            bridge,
            flows=flows,
            groups="\n".join(groups),
            meters="\n".join(" ".join(meter.split()) for meter in meters),
            tlv_map=openflow.tlv_map(dump("tlv-map")),
        )

    def remove(self) -> None:
        """End ovs-vswitchd, and remove its files and its datapath, whose devices would stay."""
        self.appctl("exit", "--cleanup")
        self._switch.finish(self._timeout)
        shutil.rmtree(self._folder)

    def _use_installation(self, prefix: Path | None) -> None:
        """Take all programs from under `prefix` from now on, or from the system if it is None."""
        self._prefix = prefix
        self._ovs = find_ovs(prefix)
        folders = dict.fromkeys(("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR"), str(self._folder))
        self._environment = self._ovs.environment | folders
        self._fabric.environments[self.namespace.name] |= self._environment

    def _start_server(self) -> None:
        self._server = self._start(self._ovs.server, self._file, f"--remote=punix:{self._socket}")
        wait_for_database(self._server, self._socket, self._timeout)

    def _start_switch(self) -> None:
        """Start ovs-vswitchd, and tell the fabric which of its threads handle packets."""
        self._switch = self._start(self._ovs.switch, f"unix:{self._socket}")
        if self._fabric.target.datapath == "userspace":  # The main thread forwards there.
            self._fabric.switches.append(self._switch.task)
        else:
            self._fabric.switches.append(UnpinnableMainThread(self._switch.pid))
        self._fabric.slow_paths.append(NamedThreads(self._switch.pid, "handler"))

    def _stop(self, daemon: Process) -> None:
        """Ask a daemon to exit, and wait until it has."""
        self._fabric.daemons.remove(daemon)
        call_daemon(
            self._folder / f"{daemon.name}.{daemon.pid}.ctl", ["exit"], self._timeout, daemon
        )
        if not daemon.ended_within(self._timeout):
            raise FabricError(daemon.error_text("does not end"))

    def _spawn(self, *argv: str | Path) -> Process:
        return self.namespace.spawn(argv, self._environment)

    def _start(self, *argv: str | Path) -> Process:
        """Start a daemon that logs to its standard error, and have the fabric watch it."""
        daemon = self._spawn(*argv, "--pidfile", "-vsyslog:off", "-vconsole:info")
        self._fabric.daemons.append(daemon)
        return daemon


@contextmanager
def _naming_the_users_line(bridge: OvsBridge, kind: str, line: int = 0) -> Iterator[None]:
    """Reword an error of ovs-ofctl in the block, so that it names the user's own file and line.

    `kind` is `flows`, `groups` or `meters`. `line` is the line being loaded, if there is only one.
    """
    try:
        yield
    except FabricError as error:
        cause = str(error)
        if located := re.search(rf"\.{kind}:(\d+): (.*)", cause):
            line, cause = int(located[1]), located[2]
        if not line:
            raise
        file, users_lines = bridge.origins.get(kind, (f"the {kind} of {bridge.name}", ()))
        if line <= len(users_lines):
            line = users_lines[line - 1]
        raise FabricError(f"{file}, line {line}: {cause}") from None


def wait_for_database(server: Process, path: Path, timeout: float) -> None:
    """Wait until an ovsdb-server accepts connections at `path`.

    A daemon that was started before then would wait a second before it tried again.
    """

    def accepts() -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(path)) == 0

    if not holds_within(timeout, accepts, server):
        raise FabricError(server.error_text("did not open its socket"))


def ping_tunnel_peer(namespace: NetworkNamespace, peer: str, timeout: float) -> None:
    """Ping a tunnel's far end over the underlay until it answers.

    The userspace datapath drops a tunnel's packets until it has overheard the peer's ARP.
    """
    namespace.spawn(["ping", "-c1", "-i0.2", "-w600", peer]).finish(timeout)
