"""A private Open vSwitch: its two daemons, its bridges and its ports."""

import os
import re
import socket
from collections.abc import Container, Iterator
from pathlib import Path

from fabricbench.agent.fabric import Driver
from fabricbench.agent.process import Process, holds_within
from fabricbench.drivers.ovs_client import Database, PortRow, control
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.programs import find_ovs
from fabricbench.site_facts import has_kernel_datapath
from fabricbench.topology import InternalPort, OvsBridge, Patch, Port

_RUN = Path("/run/openvswitch")
_DATABASE_SOCKET = _RUN / "db.sock"


class OvsDriver(Driver):
    _switch: Process | None = None

    def create_nodes(self) -> None:
        if not self.topology.every(OvsBridge):
            return
        self._userspace = self.fabric.site.datapath == "userspace"
        self._require_datapath()
        self._ovs = find_ovs(self.fabric.site.ovs)
        _RUN.mkdir()
        folders = dict.fromkeys(("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR"), str(_RUN))
        self.fabric.environment |= self._ovs.environment | folders
        database = _RUN / "conf.db"
        self._spawn(self._ovs.tool, "create", database, self._ovs.schema).finish(self._patience)
        self._server = self._start(self._ovs.server, database, f"--remote=punix:{_DATABASE_SOCKET}")
        if not holds_within(self._patience, _database_accepts, self._server):
            raise FabricError(self._server.report("did not open its socket"))
        self._switch = self._start(self._ovs.switch, f"unix:{_DATABASE_SOCKET}")
        self.fabric.switches.append(self._switch)

    def attach(self) -> None:
        if not self._switch:
            return
        # Without it, the userspace datapath forwards offloaded segments with no checksum.
        tso = self._userspace and self.topology.offloads
        last = self._ports_to_endpoints() if self._userspace else {}
        with Database(_DATABASE_SOCKET, self._ovs.schema, self._patience, self._switch) as database:
            database.add_bridges(
                self._ports_by_bridge(leave_out=last),
                datapath_type="netdev" if self._userspace else "system",
                other_config={"userspace-tso-enable": "true"} if tso else {},
            )
            for port, row in last.items():
                database.add_port(port.node, row)
        host = self.fabric.host
        for internal in self.topology.every(InternalPort):
            target = self.fabric.namespace_of(internal.b).descriptor
            host.netlink.link("set", index=host.index(internal.a.interface), net_ns_fd=target)

    def versions(self) -> dict[str, str]:
        return {"ovs": self._ask("version").splitlines()[0].split()[-1]} if self._switch else {}

    def settings(self) -> dict[str, str]:
        found = {}
        for bridge in self.topology.every(OvsBridge):
            listing = self._ask("bridge/dump-flows", bridge.name).splitlines()
            flows = [flow for flow in listing if not flow.startswith("table_id=254")]  # internal
            actions = sorted({flow.partition("actions=")[2] for flow in flows})
            found[f"{bridge.name} flows"] = str(len(flows))
            found[f"{bridge.name} flow actions"] = "; ".join(actions)[:200]
        if self._switch:
            found["OVS ports"] = str(self._ask("dpctl/show").count("  port "))
        return found

    def counters(self) -> dict[str, float]:
        if not self._switch:
            return {}
        # Unlike the datapath's misses, this also counts packets of slow-path flows.
        upcalls = self._ask("coverage/read-counter", "xlate_actions")
        lost = re.findall(r"lost:(\d+)", self._ask("dpctl/show"))
        return {"upcalls": int(upcalls), "lost_upcalls": sum(map(int, lost))}

    @property
    def _patience(self) -> float:
        return self.fabric.site.patience

    def _require_datapath(self) -> None:
        if self._userspace and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            raise MissingPrerequisite(
                "the userspace datapath cannot open /dev/net/tun: run as root, "
                "or give the container that device"
            )
        if not self._userspace and not has_kernel_datapath():
            raise MissingPrerequisite(
                "this kernel has no openvswitch module: install it, boot one that has "
                "with --kernel, or use --datapath=userspace"
            )

    def _spawn(self, *argv: str | Path) -> Process:
        return self.fabric.host.spawn(argv, self.fabric.environment)

    def _start(self, *argv: str | Path) -> Process:
        daemon = self._spawn(*argv, "--pidfile", "-vsyslog:off", "-vconsole:info")
        self.fabric.daemons.append(daemon)
        return daemon

    def _ask(self, command: str, *arguments: str) -> str:
        assert self._switch
        path = _RUN / f"ovs-vswitchd.{self._switch.pid}.ctl"
        return control(path, [command, *arguments], self._patience, self._switch)

    def _ports(self) -> Iterator[tuple[Port, Port, PortRow]]:
        """Each port of an OVS bridge, the other end of its link, and its row."""
        bridges = {bridge.name for bridge in self.topology.every(OvsBridge)}
        for link in self.topology.links:
            for port, peer in ((link.a, link.b), (link.b, link.a)):
                if port.node not in bridges:
                    continue
                if isinstance(link, Patch):
                    yield port, peer, PortRow(port.interface, "patch", {"peer": peer.interface})
                else:
                    kind = "internal" if isinstance(link, InternalPort) else ""
                    yield port, peer, PortRow(port.interface, kind)

    def _ports_by_bridge(self, leave_out: Container[Port]) -> dict[str, list[PortRow]]:
        rows: dict[str, list[PortRow]] = {each.name: [] for each in self.topology.every(OvsBridge)}
        for port, _, row in self._ports():
            if port not in leave_out:
                rows[port.node].append(row)
        return rows

    def _ports_to_endpoints(self) -> dict[Port, PortRow]:
        """The userspace datapath polls ports in an order that depends on when each was added.

        Whether it comes to the sender's or the receiver's first is worth 20% of a quiet flow.
        Adding these two last, one by one, gives the same order in fabrics that are compared.
        """
        ends = (self.topology.sender, self.topology.receiver)
        return {port: row for port, peer, row in self._ports() if peer.node in ends}


def _database_accepts() -> bool:
    """ovs-vswitchd waits a second before it tries again, so it must not come too early."""
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(_DATABASE_SOCKET)) == 0
