"""Write a topology's logical network into OVN's northbound database."""

from collections.abc import Collection, Sequence, Set
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path
from typing import Any

from ovs.db import idl

from fabricbench.agent.drivers.ovs_client import Client
from fabricbench.agent.process import Process
from fabricbench.topology import OvnCentral, Port, Service
from fabricbench.topology.ipv6 import ipv6_address_for
from fabricbench.topology.ovn import logical_name

_PORT_COLUMNS = {
    "NB_Global": ["nb_cfg", "sb_cfg", "hv_cfg"],
    "Logical_Switch": ["name", "ports"],
    "Logical_Switch_Port": ["name", "type", "addresses", "port_security", "options", "up"],
}
_ALL_COLUMNS = _PORT_COLUMNS | {
    "Logical_Switch": ["name", "ports", "acls", "load_balancer"],
    "Logical_Router": ["name", "ports"],
    "Logical_Router_Port": ["name", "mac", "networks"],
    "ACL": ["priority", "direction", "match", "action"],
    "Load_Balancer": ["name", "vips"],
}


def subnet_of(port: Port) -> IPv4Network:
    return IPv4Interface(port.address).network


def router_mac(subnet: IPv4Network) -> str:
    """Return the MAC of the logical router's port in a subnet."""
    return f"02:ff:{subnet.network_address.packed.hex(':')}"


class Northbound(Client):
    """A client of OVN's northbound database. With `ports_only`, it fetches no ACLs or services."""

    def __init__(
        self,
        socket: Path,
        schema: Path,
        timeout: float,
        daemon: Process,
        *,
        ipv6: bool,
        ports_only: bool,
    ) -> None:
        columns = _PORT_COLUMNS if ports_only else _ALL_COLUMNS
        super().__init__(socket, schema, columns, timeout, daemon)
        self._ipv6 = ipv6

    def create(self, central: OvnCentral, ports: Sequence[Port]) -> None:
        """Write the whole logical network in one transaction.

        Each subnet gets a logical switch with all ACLs and services. A router joins the subnets
        if there are several.
        """
        transaction = idl.Transaction(self._idl)
        self._insert(transaction, "NB_Global", "", nb_cfg=1)
        acls = [
            self._insert(transaction, "ACL", str(number), **vars(acl))
            for number, acl in enumerate(central.acls)
        ]
        balancers = [
            self._named(transaction, "Load_Balancer", f"service{number}", vips=self._vips(service))
            for number, service in enumerate(central.services)
        ]
        ports_by_subnet: dict[IPv4Network, list[Port]] = {}
        for port in ports:
            ports_by_subnet.setdefault(subnet_of(port), []).append(port)
        router_ports = []
        for subnet, members in ports_by_subnet.items():
            switch_ports = [self._switch_port(transaction, port) for port in members]
            if len(ports_by_subnet) > 1:
                router_port, switch_port = self._link_to_router(transaction, subnet)
                router_ports.append(router_port)
                switch_ports.append(switch_port)
            self._named(
                transaction,
                "Logical_Switch",
                str(subnet),
                ports=switch_ports,
                acls=acls,
                load_balancer=balancers,
            )
        if router_ports:
            self._named(transaction, "Logical_Router", "router", ports=router_ports)
        self._commit(transaction, "logical network")

    def add_port(self, port: Port) -> None:
        """Add a port to the logical switch of its subnet."""
        transaction = idl.Transaction(self._idl)
        switch_name = str(subnet_of(port))
        (switch,) = (row for row in self._rows("Logical_Switch") if row.name == switch_name)
        switch.addvalue("ports", self._switch_port(transaction, port))
        self._commit(transaction, "logical port")

    def wait_for_northd(self) -> None:
        """Wait until ovn-northd has brought the southbound database up to date."""
        (root,) = self._rows("NB_Global")
        self._run_until(lambda: root.sb_cfg >= root.nb_cfg, "did not fill the southbound database")

    def wait_for_every_chassis(
        self, controllers: Collection[Process], bound_ports: Set[str]
    ) -> None:
        """Wait until these logical ports are up, and then until every chassis has its flows.

        The ports come first, since `hv_cfg` counts only the chassis that have registered. One that
        has a port up has registered.
        """

        def ports_are_up() -> bool:
            for controller in controllers:
                controller.require_alive()
            rows = self._rows("Logical_Switch_Port")
            return all(row.up == [True] for row in rows if row.name in bound_ports)

        self._run_until(ports_are_up, "did not bring every port up")
        transaction = idl.Transaction(self._idl)
        (root,) = self._rows("NB_Global")
        sequence_number = root.nb_cfg + 1
        root.nb_cfg = sequence_number
        self._commit(transaction, "sequence number")
        self._run_until(lambda: root.hv_cfg >= sequence_number, "did not configure every chassis")

    def _switch_port(self, transaction: Any, port: Port) -> Any:
        """Insert a logical switch port that may use only its own MAC and addresses."""
        cidrs = self._in_each_family(str(port.address))
        if port.address6:
            cidrs.append(port.address6)
        ips = [cidr.partition("/")[0] for cidr in cidrs]
        addresses = [" ".join([str(port.mac), *ips])]
        return self._named(
            transaction,
            "Logical_Switch_Port",
            logical_name(port),
            addresses=addresses,
            port_security=addresses,
        )

    def _link_to_router(self, transaction: Any, subnet: IPv4Network) -> tuple[Any, Any]:
        """Insert the router's port in a subnet and the switch's port to it, and return both."""
        name = f"router-{subnet}"
        networks = self._in_each_family(f"{subnet[1]}/{subnet.prefixlen}")
        router_port = self._named(
            transaction, "Logical_Router_Port", name, mac=router_mac(subnet), networks=networks
        )
        switch_port = self._named(
            transaction,
            "Logical_Switch_Port",
            f"to-{name}",
            type="router",
            addresses=["router"],
            options={"router-port": name},
        )
        return router_port, switch_port

    def _vips(self, service: Service) -> dict[str, str]:
        """Return a load balancer's `vips` column: its backends for each virtual address."""

        def with_port(address: str) -> str:
            if not service.port:
                return address
            if ":" in address:
                return f"[{address}]:{service.port}"
            return f"{address}:{service.port}"

        vips = {with_port(service.address): ",".join(map(with_port, service.backends))}
        if self._ipv6:
            backends = [with_port(ipv6_address_for(backend)) for backend in service.backends]
            vips[with_port(ipv6_address_for(service.address))] = ",".join(backends)
        return vips

    def _in_each_family(self, address: str) -> list[str]:
        """Return an IPv4 address, and its IPv6 counterpart if the run uses IPv6."""
        return [address, ipv6_address_for(address)] if self._ipv6 else [address]
