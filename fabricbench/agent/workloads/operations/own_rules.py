"""Operations on the rules that a bridge came with."""

import errno
import socket

from fabricbench.agent.operations.on_switch import (
    COOKIE,
    COOKIE_VALUE,
    OrderedOperation,
    SwitchOperation,
)

_CONNECTIONS = 500


class RulesInstall(SwitchOperation):
    """One bundle replaces all of the bridge's rules, as an agent does after a restart."""

    description = "installing your host's rules"

    def prepare(self) -> None:
        self._rules = self.lasting_rules()
        flows = self.switch.dump_rules(self.bridge).flows
        self._file = self.switch.file_of(f"delete\n{flows}", "installed")
        self.install([f"table={self.table},actions=drop"])  # only the replacement removes it

    def run(self, turn: int) -> None:
        self.switch.add_flows(self.bridge, self._file)

    def check(self, turn: int) -> None:
        self.expect(
            "old rules that are left", self.openflow.count_rules(self.table, COOKIE_VALUE), 0
        )
        self.expect_at_least("rules", self.openflow.count_rules(), self._rules)


class RulesRevalidation(OrderedOperation):
    """A new rule has the switch check hundreds of cached flows that go through the bridge's rules.

    This turns megaflows off, so only a restart of the switch may follow it on its build.
    """

    description = "revalidating flows through your host's rules"
    turns = 4

    def prepare(self) -> None:
        self.switch.appctl("upcall/disable-megaflows")  # or all connections would share a few
        route = self.route
        # Nothing listens there, so each connection is one SYN and one reset.
        closed_port = route.destination, route.free_port()
        with self.fabric.namespaces[route.sender.place.name].entered():
            for number in range(self.sized(_CONNECTIONS)):
                with socket.socket() as client:
                    client.settimeout(route.timeout / 2)
                    if client.connect_ex(closed_port) != errno.ECONNREFUSED:
                        raise route.dead(f"connection {number + 1} gets no answer")

    def run(self, turn: int) -> None:
        self.ofctl("add-flow", f"{COOKIE},table={self.table},arp,arp_op={turn},actions=drop")
        self.settle()

    def check(self, turn: int) -> None:
        self.expect_rules(self.table, turn + 1)


WORKLOADS = [
    RulesInstall.declare("rules_install", area="own_rules", order=6010),
    RulesRevalidation.declare("rules_revalidation", area="own_rules", order=6020),
]
