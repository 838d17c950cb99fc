"""VMs on a private libvirt. They boot once for a sandbox, and each fabric rewires them."""

import os
import shlex
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.vm import domain_xml
from fabricbench.agent.vm.hypervisor import Hypervisor, Machine
from fabricbench.topology import HOST, Link, OvsBridge, Tap
from fabricbench.topology.parts import NICS

Item = TypeVar("Item")

_AT_ONCE = 4


def _parking(_: LiveFabric) -> NetworkNamespace:
    """Where a plain tap waits for the next fabric, still plugged into its VM.

    Moving a tap is far quicker than unplugging a NIC, which only a virtualport or vhost-user needs.
    """
    return NetworkNamespace.create("parked-taps")


class VmDriver(Driver):
    _machines: dict[str, Machine]

    def create_nodes(self) -> None:
        self._hypervisor = self.fabric.resident(Hypervisor)
        self._parking = self.fabric.resident(_parking)
        self._machines = self._hypervisor.machines
        self._nics = {link.a.node: link for link in self.topology.links if isinstance(link, NICS)}
        for name, machine in self._machines.items():
            self.fabric.daemons.append(machine)
            self.fabric.places[name] = machine.shell
            self.fabric.pausable[name] = machine
            self.fabric.terminals[name] = machine.terminal
            machine.resume()

    def attach(self) -> None:
        os.environ.update(self.fabric.environment(HOST))  # libvirt runs ovs-vsctl
        unfit = [m for m in self._machines.values() if m.nic not in (None, self._xml(m))]
        _each(Machine.unplug, unfit)
        for name, machine in self._machines.items():
            link = self._nics[name]
            if not self._is_plain_tap(link):
                machine.plug(self._xml(machine))
                continue
            if not machine.nic:
                with self._parking.entered():  # libvirt makes the tap where its caller is
                    machine.plug(self._xml(machine))
            _move(link.b.interface, self._parking, self.fabric.namespace_of(link.b))

    def configure(self) -> None:
        _each(self._address, self._machines.values())

    def dismantle(self) -> None:
        for machine in self._machines.values():
            machine.resume()  # bystanders are paused
            machine.shell.end_programs()
        plain = [name for name in self._machines if self._is_plain_tap(self._nics[name])]
        _each(Machine.unplug, [m for name, m in self._machines.items() if name not in plain])
        for name in plain:
            port = self._nics[name].b
            _move(port.interface, self.fabric.namespace_of(port), self._parking)
        for machine in self._machines.values():
            machine.pause()

    def versions(self) -> dict[str, str]:
        return self._hypervisor.versions()

    def _is_plain_tap(self, link: Link) -> bool:
        return isinstance(link, Tap) and not self.topology.is_a(link.b.node, OvsBridge)

    def _xml(self, machine: Machine) -> str:
        link = self._nics[machine.name]
        number = list(self._machines).index(machine.name)
        return domain_xml.nic(
            link,
            link.a.mac or f"52:54:00:00:{number >> 8:02x}:{number & 255:02x}",
            virtualport=self.topology.is_a(link.b.node, OvsBridge),
            vhost_net=self._hypervisor.vhost_net,
            offloads=self.topology.offloads,
        )

    def _address(self, machine: Machine) -> None:
        port = self._nics[machine.name].a
        # Going down forgets the routes and neighbours of the last fabric.
        commands = [["link", "set", "eth0", "down"], ["address", "flush", "dev", "eth0"]]
        commands += [["link", "set", "eth0", "up", "mtu", str(port.mtu or 1500)]]
        commands += [["address", "add", port.address, "dev", "eth0"]] if port.address else []
        for route in self.topology.routes:
            if route.node == machine.name:
                way = ["via", route.gateway] if route.gateway else ["dev", "eth0"]
                commands.append(["route", "add", route.destination, *way])
        steps = " && ".join(shlex.join(["ip", *command]) for command in commands)
        # A hot-plugged interface is in /sys a moment before it can be set.
        machine.shell.ask(f"until ip link show eth0 >/dev/null 2>&1; do sleep 0.02; done; {steps}")


def _move(interface: str, here: NetworkNamespace, there: NetworkNamespace) -> None:
    here.netlink.link("set", index=here.index(interface), net_ns_fd=there.descriptor)


def _each(action: Callable[[Item], None], items: Iterable[Item]) -> None:
    """These mostly wait for a guest."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(action, items))
