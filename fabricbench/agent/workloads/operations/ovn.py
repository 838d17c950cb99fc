"""Changes to large objects of OVN until every chassis has them, and a controller's restart."""

from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path

from fabricbench.agent.drivers.ovn import OvnDriver
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.witnesses.database import DatabaseWitness
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.programs import require
from fabricbench.topology import HOST

_FIRST = IPv4Address("172.20.0.0")


class _OnOvn(Operation):
    """ovn-nbctl changes the northbound database, and waits until every chassis has the change."""

    turns = 3

    def warm(self) -> None:
        super().warm()
        self._last_change = self._latest_change()

    @property
    def southbound(self) -> DatabaseWitness:
        """A reader of what ovn-northd has made of the changes, and of what each chassis reports."""
        path = Path(self.fabric.environment(HOST)["OVN_SB_DB"].removeprefix("unix:"))
        return DatabaseWitness(path, "OVN_Southbound", self.timeout, self.fabric.controllers[0])

    def expect_on_every_chassis(self) -> None:
        """See that there has been a new change, and that every chassis has its flows."""
        # `--wait` gives each change a number, which a chassis reports once it has the flows.
        change = self._latest_change()
        if change == self._last_change:
            raise self.not_done("no change has reached the southbound database")
        self._last_change = change
        reported = self.southbound.column("Chassis_Private", "nb_cfg")
        self.expect("chassis that have it", reported.count(change), len(self.fabric.controllers))

    def _latest_change(self) -> int:
        return int(self.southbound.column("SB_Global", "nb_cfg")[0])

    def nbctl(self, *commands: list[str]) -> None:
        """Run those commands as one transaction, and wait until every chassis has it."""
        arguments = ["--wait=hv"]
        for command in commands:
            arguments += ["--", *command]
        self._ask(*arguments)

    def rows(self, table: str, *conditions: str) -> list[str]:
        """Return the UUIDs of the northbound table's rows that meet those conditions."""
        return sorted(self._ask("--bare", "--columns=_uuid", "find", table, *conditions).split())

    def switches(self) -> list[str]:
        """Return the UUIDs of the logical switches."""
        switches = self.rows("Logical_Switch")
        self.expect_at_least("logical switches listed", len(switches), 1)
        return switches

    def _ask(self, *arguments: str) -> str:
        """Run the ovn-nbctl of this side's OVN, and return its output."""
        ovn = find_ovn(self.fabric.target.ovn)
        argv = (ovn.nbctl or require("ovn-nbctl"), *arguments)
        environment = self.fabric.environment(HOST) | ovn.environment
        return self.fabric.host.output_of(argv, self.timeout, environment)


class PortGroupChange(_OnOvn):
    """A port joins a large group, whose ACL admits its members."""

    description = "changing an OVN port group"

    def prepare(self) -> None:
        self._switch = self.switches()[0]
        pods = self.rows("Logical_Switch_Port", "up=true", 'type=""')
        self._ports = [f"member{number}" for number in range(self.sized(500))]
        commands = []
        for number, name in enumerate(self._ports):
            commands += self._new_port(name, number)
        self.nbctl(*commands)
        # The first few ports stay outside, so that one can join in each turn.
        self._members = [*pods, *self._ports[self.turns :]]
        match = "outport == @members && ip4.src == $members_ip4"
        acl = ["acl-add", "members", "to-lport", "1002", match, "allow"]
        self.nbctl(["pg-add", "members", *self._members], acl)

    def run(self, turn: int) -> None:
        self.nbctl(["pg-set-ports", "members", *self._members, *self._ports[: turn + 1]])

    def check(self, turn: int) -> None:
        addresses = self.southbound.members("Address_Set", "addresses", name="members_ip4")
        joined = [*range(turn + 1), *range(self.turns, len(self._ports))]
        missing = {str(_FIRST + number) for number in joined}.difference(addresses)
        self.expect("addresses that the group lacks", len(missing), 0)
        self.expect_on_every_chassis()

    def close(self) -> None:
        self.nbctl(["pg-del", "members"], *(["lsp-del", port] for port in self._ports))

    def _new_port(self, name: str, number: int) -> list[list[str]]:
        """Return the commands that add a port, with a MAC and an address made from its number."""
        addresses = f"02:dd:{(_FIRST + number).packed.hex(':')} {_FIRST + number}"
        return [["lsp-add", self._switch, name], ["lsp-set-addresses", name, addresses]]


class LoadBalancerChange(_OnOvn):
    """One of a load balancer's many addresses gets another backend."""

    description = "changing an OVN load balancer"

    def prepare(self) -> None:
        services = [self._service(number, backend=1) for number in range(self.sized(500))]
        attachments = [["ls-lb-add", switch, "large"] for switch in self.switches()]
        self.nbctl(*services, *attachments)

    def run(self, turn: int) -> None:
        self.nbctl(self._service(turn, backend=2))

    def check(self, turn: int) -> None:
        backends = dict(self.southbound.members("Load_Balancer", "vips", name="large"))
        self.expect("addresses of the load balancer", len(backends), self.sized(500))
        *_, address, backend = self._service(turn, backend=2)
        self.expect(f"the backend of {address}", backends.get(address), backend)
        self.expect_on_every_chassis()

    def close(self) -> None:
        self.nbctl(["lb-del", "large"])

    def _service(self, number: int, backend: int) -> list[str]:
        """Return the command that points the address of that number to that backend."""
        return ["--may-exist", "lb-add", "large", f"{_FIRST + number}:443", f"10.9.0.{backend}:443"]


class ControllerRestart(_OnOvn):
    """Every ovn-controller is restarted. The turn lasts until all have caught up."""

    description = "restarting ovn-controller"
    is_about_outages = True
    turns = 1

    def prepare(self) -> None:
        self._old_controllers = list(self.fabric.controllers)

    def run(self, turn: int) -> None:
        self.route.driver(OvnDriver).restart_controllers()
        self.nbctl(["sync"])

    def check(self, turn: int) -> None:
        running = sum(controller.status is None for controller in self._old_controllers)
        self.expect("old controllers that still run", running, 0)
        self.expect_on_every_chassis()


# An operation on the switch stops ovn-controller for the rest of its build.
WORKLOADS = [
    replace(operation, needs_own_builds=True)
    for operation in (
        PortGroupChange.declare("port_group_change", area="ovn", order=10010),
        LoadBalancerChange.declare("load_balancer_change", area="ovn", order=10020),
        ControllerRestart.declare("controller_restart", area="ovn", order=10030),
    )
]
