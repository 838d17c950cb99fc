"""libvirt's XML for a VM and for its NIC."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from fabricbench.host.qemu import FLAGS_OF_V3, kernel_arguments, programs_need_v3
from fabricbench.model.images import VmImage
from fabricbench.topology import Link, VhostUser

_HOST_OFFLOADS = ("csum", "gso", "tso4", "tso6", "ecn", "ufo")
_GUEST_OFFLOADS = ("csum", "tso4", "tso6", "ecn", "ufo")


def domain(name: str, image: VmImage, folder: Path, kvm: bool, shares_memory: bool) -> str:
    """Return the XML of a VM with no NIC. Its console log and control socket go in `folder`.

    A vhost-user NIC needs `shares_memory`.
    """
    root = Element("domain", type="kvm" if kvm else "qemu")
    _add(root, "name", name)
    _add(root, "memory", str(image.memory_mib), unit="MiB")
    _add(root, "vcpu", "1")
    if shares_memory:
        backing = _add(root, "memoryBacking")
        _add(backing, "source", type="memfd")
        _add(backing, "access", mode="shared")
    system = _add(root, "os")
    _add(system, "type", "hvm", arch="x86_64", machine="pc")
    _add(system, "kernel", str(image.kernel))
    _add(system, "initrd", str(image.initramfs))
    command_line = f"{kernel_arguments(emulated=not kvm)} ipv6.disable=1"
    if shares_memory and not kvm:
        # Under emulation, QEMU 7.2 crashes when a vhost-user NIC unmasks an MSI-X vector.
        command_line += " pci=nomsi"
    _add(system, "cmdline", command_line)
    features = _add(root, "features")
    _add(features, "acpi")  # Hot-plugging the NIC needs it.
    _add_cpu(root, kvm)
    _add(root, "on_reboot", "destroy")
    _add_devices(root, folder)
    return tostring(root, encoding="unicode")


def _add_cpu(root: Element, kvm: bool) -> None:
    if kvm:
        _add(root, "cpu", mode="host-passthrough")
        return
    cpu = _add(root, "cpu", mode="custom", check="none")
    _add(cpu, "model", "Nehalem")  # It is x86-64-v2, which some distributions' programs require.
    if programs_need_v3():
        for flag in FLAGS_OF_V3:
            _add(cpu, "feature", policy="require", name=flag)


def _add_devices(root: Element, folder: Path) -> None:
    """Add the console, a terminal for the user, and the channel to the VM's shell."""
    devices = _add(root, "devices")
    _add(devices, "controller", type="usb", model="none")
    _add(devices, "memballoon", model="none")
    console = _add(devices, "serial", type="file")
    _add(console, "source", path=str(folder / "console"))
    _add(devices, "serial", type="pty")
    channel = _add(devices, "channel", type="unix")
    _add(channel, "source", mode="bind", path=str(folder / "control"))
    _add(channel, "target", type="virtio", name="fabricbench.control")


def nic(link: Link, mac: str, *, virtualport: bool, vhost_net: bool, offloads: bool) -> str:
    """Return the XML of a virtio NIC. With `virtualport`, libvirt adds its tap to an OVS bridge."""
    if isinstance(link, VhostUser):
        root = Element("interface", type="vhostuser")
        _add(root, "source", type="unix", path=str(vhost_socket(link)), mode="client")
    elif virtualport:
        root = Element("interface", type="bridge")
        _add(root, "source", bridge=link.b.node)
        _add(root, "virtualport", type="openvswitch")
        _add(root, "target", dev=link.b.interface)
        if link.b.vlan:
            vlan = _add(root, "vlan")
            _add(vlan, "tag", id=str(link.b.vlan))
    else:
        root = Element("interface", type="ethernet")
        _add(root, "target", dev=link.b.interface)
    _add(root, "mac", address=mac)
    _add(root, "model", type="virtio")
    _add(root, "rom", enabled="no")
    driver = _add(root, "driver")
    if not isinstance(link, VhostUser):
        driver.set("name", "vhost" if vhost_net else "qemu")
    if not offloads:
        _add(driver, "host", **dict.fromkeys(_HOST_OFFLOADS, "off"))
        _add(driver, "guest", **dict.fromkeys(_GUEST_OFFLOADS, "off"))
    return tostring(root, encoding="unicode")


def vhost_socket(link: Link) -> Path:
    """Return the socket to which QEMU connects for a vhost-user link."""
    return Path("/run/vpp", f"{link.b.interface}.sock")


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: str) -> Element:
    """Add a child element, and return it."""
    child = SubElement(parent, tag, attributes)
    child.text = text
    return child
