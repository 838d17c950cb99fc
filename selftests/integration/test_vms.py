"""Real VMs on a private libvirt."""

import re
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from traffic import TCP_PAYLOAD_SHARE, assert_bytes_cross_the_path, assert_reads, shape

from fabricbench.agent.program import Task
from fabricbench.agent.vm import domain_xml
from fabricbench.claims.bench import Bench
from fabricbench.errors import FabricError
from fabricbench.model.images import VmImage
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from fabricbench.target.images.vms import default_kernel
from fabricbench.topology import Port, Tap, VhostUser
from topologies.vm_wiring import WIRINGS

pytestmark = pytest.mark.apart
ONE_TEST = ("-k", "vm_wiring and floor and linux_bridge and vm_to_vm")
SCHEMA = "/usr/share/libvirt/schemas/domain.rng"


def test_one_boot_serves_each_kind_of_nic_and_the_bytes_cross_every_device(workbench):
    boot_ids = set()
    for wiring in ("linux_bridge", "ovs", "neutron_veth"):
        workbench.fabrics.clear()
        fabric = workbench.fabric(WIRINGS[wiring]("vm"))
        boot_ids.add(fabric.run("vm1", "cat", "/proc/sys/kernel/random/boot_id"))
        assert "virtio_net" in fabric.run("vm1", "readlink", "/sys/class/net/eth0/device/driver")
        assert_bytes_cross_the_path(fabric, "vm_to_vm")
        if wiring == "ovs":  # libvirt marks the ports that it has added itself.
            marks = fabric.run("host", "ovs-vsctl", "get", "interface", "tap-vm1", "external_ids")
            assert "vm-id" in marks
    assert len(boot_ids) == 1
    # The last wiring has a security group, which drops this port.
    with pytest.raises(FabricError, match="timed out"):
        fabric.run("vm1", "iperf3", "-c", "10.77.0.12", "-p", "22", "--connect-timeout", "500")


def test_every_probe_works_between_vms(workbench):
    fabric = workbench.fabric(WIRINGS["neutron_veth"]("vm"))
    loads = [Load(probe, "quiet", "vm_to_vm") for probe in ("udp", "latency", "connect", "nuttcp")]
    loads += [Load("tcp", "peak", "vm_to_vm"), Load("offered", "peak", "vm_to_vm", rate=0.001)]
    readings = workbench.sample(loads)
    for load in loads:
        assert min(readings[fabric.side, load].values.values()) > 0


def test_a_rate_into_a_vm_is_that_of_a_known_cap(workbench):
    fabric = workbench.fabric(WIRINGS["linux_bridge"]("vm"))
    cap = partial(shape, fabric, "host", "br0", 20)
    assert_reads(0.02 * TCP_PAYLOAD_SHARE, 0.1, fabric, Load("tcp", "quiet", "host_to_vm"), cap)


def test_a_vm_that_does_not_boot_is_an_error_with_its_console(local_plan, tmp_path):
    kernel = default_kernel()
    truncated = tmp_path / "half"
    truncated.write_bytes(kernel.image.read_bytes()[:2_000_000])
    target = replace(local_plan.target, vm_kernel=replace(kernel, image=truncated))
    run = Run(replace(local_plan, target=target), tmp_path)
    bench = Bench(run, "selftest")
    bench.fabric(WIRINGS["linux_bridge"]("vm"))
    try:
        with pytest.raises(FabricError, match=r"VM vm1 (died|did not answer).* Its console"):
            bench.build()
    finally:
        run.close()


def qemus_below(pid):
    """Return the process id of each VM's QEMU among the descendants of a process."""
    qemus = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            if b"guest=vm" in Path(f"/proc/{child}/cmdline").read_bytes():
                qemus.append(child)
            else:
                qemus += qemus_below(child)
    return qemus


def still_alive(pids):
    return [pid for pid in pids if Task(pid).is_alive()]


def test_no_qemu_outlives_a_killed_run(suite):
    run = subprocess.Popen(
        suite.command("run", *ONE_TEST), cwd=suite.folder, stdout=subprocess.PIPE
    )
    deadline = time.monotonic() + 300
    qemus = []
    while not qemus and run.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
        with suppress(OSError):  # Processes come and go.
            qemus = qemus_below(run.pid)
    run.kill()
    run.communicate()
    assert qemus
    while still_alive(qemus) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not still_alive(qemus)


def test_no_qemu_is_a_skip_that_says_what_to_install(suite):
    ran = suite.run(*ONE_TEST, before=suite.without("qemu-system-x86_64"))
    assert ran.outcomes == ["skipped"]
    assert "apt-get install qemu-system-x86" in ran.said


@pytest.mark.parametrize("kvm", [True, False])
def test_the_domain_xml_is_valid_by_libvirts_schema(tmp_path, kvm):
    image = VmImage(Path("/k & <l>"), Path("/i"), 256)
    tap = Tap(Port("vm"), Port("br", "tap0", vlan=7))
    vhost_user = VhostUser(Port("vm"), Port("vpp"))
    nic = partial(domain_xml.nic, mac="52:54:00:00:00:01", vhost_net=kvm)
    nics = (
        nic(tap, virtualport=True, offloads=True)
        + nic(tap, virtualport=False, offloads=False)
        + nic(vhost_user, virtualport=False, offloads=False)
    )
    text = domain_xml.domain("vm", image, tmp_path, kvm, shares_memory=True)
    assert ('type="kvm"' in text) == kvm
    assert ('name="vhost"' in nics) == kvm

    def validate(devices):
        whole = re.sub("</devices>", f"{devices}</devices>", text)
        command = ["xmllint", "--noout", "--relaxng", SCHEMA, "-"]
        return subprocess.run(command, input=whole, text=True, capture_output=True)

    assert validate(nics).returncode == 0, validate(nics).stderr
    assert validate("<nonsense/>").returncode != 0
