"""Write a topology's logical network into OVN's northbound database."""

from collections.abc import Collection, Sequence, Set
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path
from typing import Any

from ovs.db import idl

from fabricbench.agent.drivers.ovs_client import Client
from fabricbench.agent.process import Process
from fabricbench.topology import OvnCentral, Port, Service
from fabricbench.topology.ipv6 import twin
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
    return f"02:ff:{subnet.network_address.packed.hex(':')}"


class Northbound(Client):
    """One that is only `for_ports` does not fetch the ACLs and services."""

    def __init__(
        self,
        socket: Path,
        schema: Path,
        timeout: float,
        daemon: Process,
        *,
        ipv6: bool,
        for_ports: bool,
    ) -> None:
        columns = _PORT_COLUMNS if for_ports else _ALL_COLUMNS
        super().__init__(socket, schema, columns, timeout, daemon)
        self._ipv6 = ipv6

    def create(self, central: OvnCentral, ports: Sequence[Port]) -> None:
        """In one transaction."""
        transaction = idl.Transaction(self._idl)
        self._insert(transaction, "NB_Global", "", nb_cfg=1)
        acls = [
            self._insert(transaction, "ACL", str(number), **vars(each))
            for number, each in enumerate(central.acls)
        ]
        balancers = [
            self._named(transaction, "Load_Balancer", f"service{number}", vips=self._vips(each))
            for number, each in enumerate(central.services)
        ]
        subnets, gateways = list(dict.fromkeys(map(subnet_of, ports))), []
        for subnet in subnets:
            rows = [self._port(transaction, each) for each in ports if subnet_of(each) == subnet]
            if subnets[1:]:
                gateway, uplink = self._join_router(transaction, subnet)
                gateways.append(gateway)
                rows.append(uplink)
            shared = {"acls": acls, "load_balancer": balancers}
            self._named(transaction, "Logical_Switch", str(subnet), ports=rows, **shared)
        if gateways:
            self._named(transaction, "Logical_Router", "router", ports=gateways)
        self._commit(transaction, "logical network")

    def add_port(self, port: Port) -> None:
        transaction = idl.Transaction(self._idl)
        (switch,) = (k for k in self._rows("Logical_Switch") if k.name == str(subnet_of(port)))
        switch.addvalue("ports", self._port(transaction, port))
        self._commit(transaction, "logical port")

    def wait_for_northd(self) -> None:
        (root,) = self._rows("NB_Global")
        self._run_until(lambda: root.sb_cfg >= root.nb_cfg, "did not fill the southbound database")

    def wait_for_every_chassis(self, controllers: Collection[Process], bound: Set[str]) -> None:
        """`hv_cfg` counts only the chassis that have registered, as those with a port up have."""

        def are_up() -> bool:
            for each in controllers:
                each.require_alive()
            return all(k.up == [True] for k in self._rows("Logical_Switch_Port") if k.name in bound)

        self._run_until(are_up, "did not bring every port up")
        transaction = idl.Transaction(self._idl)
        (root,) = self._rows("NB_Global")
        root.nb_cfg = wanted = root.nb_cfg + 1
        self._commit(transaction, "sequence number")
        self._run_until(lambda: root.hv_cfg >= wanted, "did not configure every chassis")

    def _port(self, transaction: Any, port: Port) -> Any:
        own = [*self._families(str(port.address)), *filter(None, [port.address6])]
        addresses = [" ".join([str(port.mac), *(each.partition("/")[0] for each in own)])]
        columns = {"addresses": addresses, "port_security": addresses}
        return self._named(transaction, "Logical_Switch_Port", logical_name(port), **columns)

    def _join_router(self, transaction: Any, subnet: IPv4Network) -> tuple[Any, Any]:
        name, networks = f"router-{subnet}", self._families(f"{subnet[1]}/{subnet.prefixlen}")
        gateway = self._named(
            transaction, "Logical_Router_Port", name, mac=router_mac(subnet), networks=networks
        )
        columns = {"type": "router", "addresses": ["router"], "options": {"router-port": name}}
        return gateway, self._named(transaction, "Logical_Switch_Port", f"to-{name}", **columns)

    def _vips(self, service: Service) -> dict[str, str]:
        def with_port(address: str) -> str:
            bracketed = f"[{address}]" if ":" in address else address
            return f"{bracketed}:{service.port}" if service.port else address

        families = zip(*map(self._families, (service.address, *service.backends)), strict=True)
        return {with_port(vip): ",".join(map(with_port, backends)) for vip, *backends in families}

    def _families(self, address: str) -> list[str]:
        return [address, twin(address)] if self._ipv6 else [address]
