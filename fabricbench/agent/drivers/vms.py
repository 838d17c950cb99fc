"""VMs on a private libvirt. They boot once for a sandbox, and each fabric rewires them."""

import os
import shlex
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.vm import domain_xml
from fabricbench.agent.vm.hypervisor import Hypervisor, Machine
from fabricbench.topology import HOST, Link, OvsBridge, Tap
from fabricbench.topology.parts import NICS

_MOST_VMS_AT_ONCE = 4


def _create_parking(_: LiveFabric) -> NetworkNamespace:
    """Create the namespace where a plain tap waits for the next fabric, still plugged into its VM.

    Moving a tap is far quicker than unplugging a NIC, which only a virtualport or vhost-user needs.
    """
    return NetworkNamespace.create("parked-taps")


class VmDriver(Driver):
    """Resumes each `VirtualMachine`, plugs its one NIC into the fabric and gives it an address."""

    _machines: dict[str, Machine]

    def create_nodes(self) -> None:
        self._hypervisor = self.fabric.resident(Hypervisor)
        self._parking = self.fabric.resident(_create_parking)
        self._machines = self._hypervisor.machines
        self._nics = {link.a.node: link for link in self.topology.links if isinstance(link, NICS)}
        for name, machine in self._machines.items():
            self.fabric.daemons.append(machine)
            self.fabric.places[name] = machine.shell
            self.fabric.pausable[name] = machine
            self.fabric.terminals[name] = machine.terminal
            machine.resume()

    def attach(self) -> None:
        os.environ.update(self.fabric.environment(HOST))  # libvirt runs ovs-vsctl.
        with_another_nic = [
            machine
            for machine in self._machines.values()
            if machine.nic not in (None, self._nic_xml(machine))
        ]
        _in_parallel(Machine.unplug, with_another_nic)
        for name, machine in self._machines.items():
            link = self._nics[name]
            if not self._is_plain_tap(link):
                machine.plug(self._nic_xml(machine))
                continue
            if not machine.nic:
                with self._parking.entered():  # libvirt makes the tap where its caller is.
                    machine.plug(self._nic_xml(machine))
            _move(link.b.interface, self._parking, self.fabric.namespace_of(link.b))

    def configure(self) -> None:
        _in_parallel(self._configure_nic, self._machines.values())

    def dismantle(self) -> None:
        """End the VMs' programs, park or unplug their NICs, and pause them for the next fabric."""
        to_unplug, to_park = [], []
        for name, machine in self._machines.items():
            machine.resume()  # A bystander is paused.
            machine.shell.end_programs()
            if self._is_plain_tap(self._nics[name]):
                to_park.append(self._nics[name].b)
            else:
                to_unplug.append(machine)
        _in_parallel(Machine.unplug, to_unplug)
        for port in to_park:
            _move(port.interface, self.fabric.namespace_of(port), self._parking)
        for machine in self._machines.values():
            machine.pause()

    def versions(self) -> dict[str, str]:
        return self._hypervisor.versions()

    def _is_plain_tap(self, link: Link) -> bool:
        """Say whether a NIC is a tap that libvirt does not itself add to an OVS bridge."""
        return isinstance(link, Tap) and not self.topology.is_a(link.b.node, OvsBridge)

    def _nic_xml(self, machine: Machine) -> str:
        """Return libvirt's XML for the NIC that a VM has in this fabric."""
        link = self._nics[machine.name]
        number = list(self._machines).index(machine.name)
        return domain_xml.nic(
            link,
            link.a.mac or f"52:54:00:00:{number >> 8:02x}:{number & 255:02x}",
            virtualport=self.topology.is_a(link.b.node, OvsBridge),
            vhost_net=self._hypervisor.vhost_net,
            offloads=self.topology.offloads,
        )

    def _configure_nic(self, machine: Machine) -> None:
        """Set the MTU, address and routes of a VM's NIC, from inside the VM."""
        port = self._nics[machine.name].a
        commands = [
            ["link", "set", "eth0", "down"],  # This forgets the last fabric's routes and ARP.
            ["address", "flush", "dev", "eth0"],
            ["link", "set", "eth0", "up", "mtu", str(port.mtu or 1500)],
        ]
        if port.address:
            commands.append(["address", "add", port.address, "dev", "eth0"])
        for route in self.topology.routes:
            if route.node == machine.name:
                next_hop = ["via", route.gateway] if route.gateway else ["dev", "eth0"]
                commands.append(["route", "add", route.destination, *next_hop])
        steps = " && ".join(shlex.join(["ip", *command]) for command in commands)
        # A hot-plugged interface is in /sys a moment before it can be set.
        machine.shell.ask(f"until ip link show eth0 >/dev/null 2>&1; do sleep 0.02; done; {steps}")


def _move(interface: str, source: NetworkNamespace, destination: NetworkNamespace) -> None:
    source.netlink.link("set", index=source.index(interface), net_ns_fd=destination.descriptor)


def _in_parallel(action: Callable[[Machine], None], machines: Iterable[Machine]) -> None:
    """Do something to several VMs at once, since it mostly waits for their guests."""
    with ThreadPoolExecutor(_MOST_VMS_AT_ONCE) as pool:
        list(pool.map(action, machines))
