"""Kinds and metrics that a suite adds, up to the point where they are sent to the agent."""

import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass, replace
from importlib import import_module

import pytest

from fabricbench.agent import workloads
from fabricbench.agent.drivers.namespace import NamespaceDriver
from fabricbench.agent.drivers.ovs import OvsDriver
from fabricbench.agent.drivers.veth import VethDriver
from fabricbench.api import BadInput, Count, Driver, FabricError, Metric, Operation, Probe, Workload
from fabricbench.errors import BadDeclaration
from fabricbench.registry import catalog
from fabricbench.registry.bundled import bundled_registry
from fabricbench.target.pickling import pickled
from fabricbench.topology import Namespace, Node, Veth
from fabricbench.topology.drawing import draw
from topologies.namespace_link import veth


@dataclass(frozen=True)
class Fibre(Veth):
    metres: int = 1


@dataclass(frozen=True)
class Appliance(Node):
    label = "firewall"


class FibreDriver(Driver):
    def versions(self):
        return {"light": speed_of_light()}


class Idle(Probe):
    def peak(self, length):
        raise NotImplementedError


class Paired(Probe):
    def run(self, turn):
        raise NotImplementedError

    def read(self):
        raise NotImplementedError


class Rename(Operation):
    description = "renaming a link"
    figures = ("time", "cpu")
    counted = (("retries", "tries", 5), Count("drops", "packets", 100, "the drops when"))
    tolerances = {"cpu": 0.6}  # noqa: RUF012

    def run(self, turn):
        raise NotImplementedError


def variant(**attributes):
    return type("Variant", (Rename,), attributes)


def speed_of_light():
    return "2e8 m/s"


def fibre(metres=1):
    (link,) = veth().links
    return replace(veth(), links=(Fibre(link.a, link.b, metres),))


def test_a_fabric_gets_the_drivers_of_its_kinds_and_a_suites_own_come_last():
    registry = bundled_registry()
    registry.add_driver(FibreDriver, Fibre)
    plain, with_fibre = (registry.recipe_for(topology).drivers for topology in (veth(), fibre()))
    assert plain[0] == NamespaceDriver
    assert VethDriver in plain
    assert OvsDriver not in plain
    assert with_fibre == (*plain, FibreDriver)


def test_a_kind_without_a_driver_is_never_built_as_its_base_class():
    with pytest.raises(FabricError, match=r"no driver builds a Fibre.*pytest_fabricbench_register"):
        bundled_registry().recipe_for(fibre())


def test_a_new_kind_is_drawn_and_its_fields_are_in_the_digest():
    ends = (Namespace("left"), Appliance("right"))
    _, last = draw(replace(fibre(), nodes=ends)).paths["forward"]
    assert (last.kind, last.link) == ("firewall", "veth")
    assert len({veth().digest, fibre(1).digest, fibre(2).digest}) == 3


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (lambda registry: registry.add_metric(Metric("tcp", "x"), Idle), "'tcp' already"),
        (
            lambda registry: registry.add_metric(Metric("latency_p99", "x"), Idle),
            "'latency_p99' already",
        ),
        (
            lambda registry: registry.add_metric(Metric("My rate", "x"), Idle),
            "cannot name a metric",
        ),
        (
            lambda registry: registry.add_metric(Metric("default", "x"), Idle),
            "cannot name a metric",
        ),
        (
            lambda registry: registry.add_metric(Metric("rate", "x"), FibreDriver),
            "not a subclass of Probe",
        ),
        (
            lambda registry: registry.add_metric(Metric("rate", "x"), Probe),
            "must define run and read, or else",
        ),
        (
            lambda registry: registry.add_metric(Metric("rate", "x", tolerance=5), Idle),
            "0.05 for 5%",
        ),
        (lambda registry: registry.add_operation("work", Operation), "must define run$"),
        (
            lambda registry: registry.add_operation("work", variant(figures=["cpu"])),
            "must include its time",
        ),
        (
            lambda registry: registry.add_operation("work", variant(tolerances={"gpa": 0})),
            "no figure 'gpa'",
        ),
        (
            lambda registry: registry.add_operation("work", variant(affected_by="kernel")),
            "affected_by must be",
        ),
        (lambda registry: registry.add_driver(Fibre, FibreDriver), "not a subclass of Driver"),
        (
            lambda registry: registry.add_driver(FibreDriver, "Fibre"),
            "not a subclass of Node or Link",
        ),
    ],
)
def test_a_faulty_registration_is_refused_by_name(register, message):
    with pytest.raises(BadInput, match=message):
        register(bundled_registry())


@pytest.mark.parametrize(("probe", "forms"), [(Idle, ["peak"]), (Paired, ["quiet"])])
def test_a_probe_that_can_take_turns_is_compared_on_a_single_core(probe, forms):
    registry = bundled_registry()
    registry.add_workload(Workload("rate", (Metric("rate", "x"),)), probe)
    assert registry.workloads["rate"].paired_forms == forms


def test_an_operation_declares_its_own_figures():
    registry = bundled_registry()
    registry.add_operation("rename", Rename)
    metrics = registry.workloads["rename"].metrics
    assert [(metric.name, metric.tolerance, metric.description) for metric in metrics] == [
        ("rename", 0.4, "the time for renaming a link"),
        ("rename_cpu", 0.6, "the CPU time for renaming a link"),
        ("rename_retries", 0.33, ""),
        ("rename_drops", 0.33, "the drops when renaming a link"),
    ]
    with pytest.raises(BadDeclaration, match="rename does not give rename_gap, but only rename, "):
        registry.workload_of("rename_gap")


def test_a_new_bundled_file_is_found_and_takes_its_place_in_the_order(tmp_path, monkeypatch):
    (tmp_path / "new_file.py").write_text(
        "from fabricbench.api import Metric, Workload\n"
        "WORKLOADS = [Workload('new', (Metric('new', 'x'),), order=101)]"
    )
    monkeypatch.setattr(workloads, "__path__", [*workloads.__path__, str(tmp_path)])
    assert [workload.name for workload in catalog._discover()[:3]] == ["tcp", "new", "udp"]


def test_a_suites_code_runs_in_a_process_that_cannot_import_it(tmp_path):
    code = (
        "import pickle, sys; driver, topology = pickle.load(sys.stdin.buffer); "
        "print(driver.versions(None), topology.links[0].metres, 'pytest' in sys.modules)"
    )
    sent = pickled((FibreDriver, fibre(7)))
    printed = subprocess.check_output([sys.executable, "-c", code], input=sent, cwd=tmp_path)
    assert printed == b"{'light': '2e8 m/s'} 7 False\n"


def test_a_helper_in_a_folder_without_an_init_file_travels_too(tmp_path, monkeypatch):
    (tmp_path / "suite/helpers").mkdir(parents=True)
    (tmp_path / "suite/helpers/net.py").write_text("MTU = 9000")
    (tmp_path / "suite/user.py").write_text("import helpers.net\ndef mtu(): return helpers.net.MTU")
    monkeypatch.syspath_prepend(tmp_path / "suite")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)())"
    sent = pickled(import_module("user").mtu)
    assert subprocess.check_output([sys.executable, "-c", code], input=sent) == b"9000\n"


def test_the_engines_own_classes_travel_by_name():
    sent = pickled(OvsDriver)
    assert pickle.loads(sent) is OvsDriver
    assert len(sent) < 100


def test_what_cannot_travel_is_an_error_that_says_so():
    with pytest.raises(FabricError, match=r"cannot be sent to the sandbox.*lock"):
        pickled(threading.Lock())
