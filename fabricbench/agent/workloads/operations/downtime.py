"""Restarts of Open vSwitch under traffic."""

from fabricbench.agent.operations.frames import frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation


class Restart(SwitchOperation):
    """Both daemons are restarted, and the rules are put back."""

    description = "restarting OVS"
    is_about_outages = True

    def prepare(self) -> None:
        # A periodic revalidation that falls into the old daemon's exit deletes the kernel's flows.
        # By mere chance, the outage would then be the whole restart, and not a fiftieth of it.
        self.vsctl("set", "Open_vSwitch", ".", "other_config:max-revalidator=10000")
        self.install([f"table={self.table},actions=output:{OUT}"])
        self._old_pid = self.switch.pid
        self._rules = self.lasting_rules()

    def run(self, turn: int) -> None:
        self.switch.restart(self.fabric.target.ovs)

    def check(self, turn: int) -> None:
        if self.switch.pid == self._old_pid:
            raise self.not_done("the old ovs-vswitchd still runs")
        self.expect_at_least("rules after it", self.openflow.count_rules(), self._rules)
        # The kernel's cached flows carry the other traffic even if the new daemon takes no upcall.
        self.expect_soon(lambda: self.offer([frame()]), "a new flow does not get through after it")


class Upgrade(Restart):
    """The old side's OVS is replaced by this side's. On the old side, that is a mere restart."""

    description = "upgrading OVS in place"
    affected_by = frozenset({"ovs"})  # with the same OVS on both sides, this is `restart` again

    def prepare(self) -> None:
        self.switch.restart(self.fabric.target.old_ovs)
        super().prepare()


WORKLOADS = [
    Restart.declare("restart", area="downtime", order=7010),
    Upgrade.declare("upgrade", area="downtime", order=7020),
]
