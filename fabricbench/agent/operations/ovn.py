"""Changes to large objects of OVN until every chassis has them, and a controller's restart."""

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
    turns = 3

    def warm(self) -> None:
        super().warm()
        self._last_change = self._latest_change()

    @property
    def southbound(self) -> DatabaseWitness:
        """What ovn-northd has made of the changes, and what each chassis says of them."""
        path = Path(self.fabric.environment(HOST)["OVN_SB_DB"].removeprefix("unix:"))
        return DatabaseWitness(path, "OVN_Southbound", self.timeout, self.fabric.controllers[0])

    def expect_on_every_chassis(self) -> None:
        """`--wait` numbers a change, and a chassis reports that number once it has the flows."""
        change = self._latest_change()
        if change == self._last_change:
            raise self.not_done("no change has reached the southbound database")
        self._last_change = change
        reported = self.southbound.column("Chassis_Private", "nb_cfg")
        self.expect("chassis that have it", reported.count(change), len(self.fabric.controllers))

    def _latest_change(self) -> int:
        return int(self.southbound.column("SB_Global", "nb_cfg")[0])

    def nbctl(self, *commands: list[str]) -> None:
        self._ask("--wait=hv", *(k for each in commands for k in ("--", *each)))

    def rows(self, table: str, *conditions: str) -> list[str]:
        return sorted(self._ask("--bare", "--columns=_uuid", "find", table, *conditions).split())

    def switches(self) -> list[str]:
        found = self.rows("Logical_Switch")
        self.expect_at_least("logical switches listed", len(found), 1)
        return found

    def _ask(self, *arguments: str) -> str:
        ovn = find_ovn(self.fabric.target.ovn)
        argv = (ovn.nbctl or require("ovn-nbctl"), *arguments)
        environment = self.fabric.environment(HOST) | ovn.environment
        return self.fabric.host.output_of(argv, self.timeout, environment)


class PortGroupChange(_OnOvn):
    """A port joins a large group, whose ACL admits its members."""

    def prepare(self) -> None:
        self._switch = self.switches()[0]
        pods = self.rows("Logical_Switch_Port", "up=true", 'type=""')
        self._ports = [f"member{n}" for n in range(self.sized(500))]
        self.nbctl(*(k for n, name in enumerate(self._ports) for k in self._new_port(name, n)))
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

    def undo(self) -> None:
        self.nbctl(["pg-del", "members"], *(["lsp-del", each] for each in self._ports))

    def _new_port(self, name: str, number: int) -> list[list[str]]:
        addresses = f"02:dd:{(_FIRST + number).packed.hex(':')} {_FIRST + number}"
        return [["lsp-add", self._switch, name], ["lsp-set-addresses", name, addresses]]


class LoadBalancerChange(_OnOvn):
    """One of many addresses gets other backends."""

    def prepare(self) -> None:
        services = (self._service(n, 1) for n in range(self.sized(500)))
        self.nbctl(*services, *(["ls-lb-add", k, "large"] for k in self.switches()))

    def run(self, turn: int) -> None:
        self.nbctl(self._service(turn, 2))

    def check(self, turn: int) -> None:
        backends = dict(self.southbound.members("Load_Balancer", "vips", name="large"))
        self.expect("addresses of the load balancer", len(backends), self.sized(500))
        *_, address, backend = self._service(turn, 2)
        self.expect(f"the backend of {address}", backends.get(address), backend)
        self.expect_on_every_chassis()

    def undo(self) -> None:
        self.nbctl(["lb-del", "large"])

    def _service(self, number: int, backend: int) -> list[str]:
        return ["--may-exist", "lb-add", "large", f"{_FIRST + number}:443", f"10.9.0.{backend}:443"]


class ControllerRestart(_OnOvn):
    turns = 1

    def prepare(self) -> None:
        self._old = list(self.fabric.controllers)

    def run(self, turn: int) -> None:
        self.route.driver(OvnDriver).restart_controllers()
        self.nbctl(["sync"])

    def check(self, turn: int) -> None:
        running = sum(controller.status is None for controller in self._old)
        self.expect("old controllers that still run", running, 0)
        self.expect_on_every_chassis()
