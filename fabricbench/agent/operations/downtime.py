"""Restarts of Open vSwitch under traffic."""

from fabricbench.agent.operations.frames import frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation


class Restart(SwitchOperation):
    def prepare(self) -> None:
        """A periodic revalidation that falls into the old daemon's exit deletes the kernel's flows.
        The outage is then the whole restart, and else a fiftieth of that, by mere chance."""
        self.vsctl("set", "Open_vSwitch", ".", "other_config:max-revalidator=10000")
        self.install([f"table={self.table},actions=output:{OUT}"])
        self._old_pid, self._rules = self.switch.pid, self.lasting_rules()

    def run(self, turn: int) -> None:
        self.switch.restart(self.fabric.target.ovs)

    def check(self, turn: int) -> None:
        if self.switch.pid == self._old_pid:
            raise self.not_done("the old ovs-vswitchd still runs")
        self.expect_at_least("rules after it", self.openflow.count_rules(), self._rules)
        # The kernel's cached flows carry the other traffic even if the new daemon takes no upcall.
        self.expect_soon(lambda: self.offer([frame()]), "a new flow does not get through after it")


class Upgrade(Restart):
    """From the reference's build. The reference itself only restarts."""

    def prepare(self) -> None:
        self.switch.restart(self.fabric.target.old_ovs)
        super().prepare()
