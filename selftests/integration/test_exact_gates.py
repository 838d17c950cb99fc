"""A suite's own exact metric on a real switch, and the gate that it turns red.

An exact check takes one repeat and has no noise, so it also shows cheaply how a red gate ends.
"""

import pytest

from selftests.common_options import ONE_WAY

pytestmark = pytest.mark.apart

CONFTEST = '''
import socket
from fabricbench.api import Metric, Probe, Reading

PORTS = (22, 80, 443)

class OpenPorts(Probe):
    """The sender tries to connect to a server on each of the ports."""

    def prepare(self):
        address = self.route.receiver.address
        with self.route.receiver.place.entered():
            self.servers = {port: socket.create_server((address, port)) for port in PORTS}
        self.open_ports = set()

    def run(self, turn):
        for port, server in self.servers.items():
            with self.route.sender.place.entered():
                client = socket.socket()
            with client:
                client.settimeout(self.route.timeout)
                try:
                    client.connect((self.route.destination, port))
                except ConnectionRefusedError:
                    continue
                server.accept()[0].close()
                self.open_ports.add(f"tcp/{port}")

    def read(self):
        return Reading({}, sets={"open_ports": frozenset(self.open_ports)})

    def close(self):
        for server in self.servers.values():
            server.close()

def pytest_fabricbench_register(registry):
    registry.add_metric(Metric("open_ports", "port", is_exact=True), OpenPorts)
'''
TESTS = """
import pytest
from fabricbench.api import is_no_slower
from topologies.namespace_link import ovs_veth, veth

pytestmark = pytest.mark.change

@pytest.mark.metrics("open_ports")
def test_the_same_ports_are_open(bench):
    assert is_no_slower(bench.fabric(ovs_veth()))

@pytest.mark.metrics("udp_mtu")
def test_udp_is_no_slower(bench):
    assert is_no_slower(bench.fabric(veth()))
"""
CLOSE_PORT_443 = """[ "$FABRICBENCH_NODE" = right ] || exit 0
nft 'table ip t { chain c { type filter hook input priority 0;
    tcp dport 443 reject with tcp reset; }; }'"""


@pytest.fixture(scope="module")
def gate(module_suite):
    """Return a function that runs a gate on the suite above."""
    folder = module_suite.folder / "ports"
    folder.mkdir()
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_ports.py").write_text(TESTS)
    (folder / "pytest.ini").touch()  # beside which pytest keeps what --lf needs

    def run_gate(*options):
        return module_suite.run(folder, *ONE_WAY, "--tolerance=99%", *options, command="gate")

    return run_gate


@pytest.fixture(scope="module")
def closed_port(module_suite):
    return f"--tune={module_suite.script(CLOSE_PORT_443)}"


@pytest.fixture(scope="module")
def red_gate(gate, closed_port):
    return gate(closed_port)


def test_an_exact_metric_agrees_with_itself_on_one_repeat(gate):
    ran = gate("--against=self", "-k", "same_ports")
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output
    (check,) = ran.results["checks"]
    assert (check["metric"], check["instances"]) == ("open_ports", 1)
    assert (check["agreement"]["new_count"], check["agreement"]["old_count"]) == (3, 3)
    assert "PASS: new and old agree in 1 exact check." in ran.said


def test_one_closed_port_is_red_at_any_tolerance_and_is_named_with_its_rule(red_gate):
    assert red_gate.status == 1, red_gate.output
    assert "open_ports has 1 port missing; no difference is allowed" in red_gate.said
    assert "only on the old side: tcp/443" in red_gate.said
    (diagnosis,) = red_gate.results["diagnoses"]
    assert "firewall rules" in diagnosis["inferred"]
    assert "tcp dport 443 reject" in " ".join(diagnosis["observed"][:2])


def test_a_gate_stops_at_its_first_failed_test_and_lists_the_rest_as_not_tested(red_gate):
    assert red_gate.outcomes == ["failed"], red_gate.output
    assert [check["metric"] for check in red_gate.results["checks"]] == ["open_ports"]
    page = (red_gate.folder / "report.html").read_text()
    assert "Not tested, since a check had failed by then: udp_mtu." in page


def test_after_a_mend_lf_also_runs_the_tests_that_the_gate_did_not_reach(red_gate, gate):
    ran = gate("--against=self", "--lf")
    assert (ran.status, ran.outcomes) == (0, ["passed", "passed"]), ran.output


def test_with_keep_going_a_red_gate_runs_the_later_tests_too(gate, closed_port):
    ran = gate(closed_port, "--keep-going", "--explain=never")
    assert (ran.status, ran.outcomes) == (1, ["failed", "passed"]), ran.output
    assert "a check had failed by then" not in (ran.folder / "report.html").read_text()
