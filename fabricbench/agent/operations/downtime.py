"""Restarts of Open vSwitch under traffic."""

from fabricbench.agent.operations.on_switch import SwitchOperation


class Restart(SwitchOperation):
    def prepare(self) -> None:
        """A periodic revalidation that falls into the old daemon's exit deletes the kernel's flows.
        The outage is then the whole restart, and else a fiftieth of that, by mere chance."""
        self.vsctl("set", "Open_vSwitch", ".", "other_config:max-revalidator=10000")

    def run(self, turn: int) -> None:
        self.switch.restart(self.fabric.target.ovs)


class Upgrade(Restart):
    """From the reference's build. The reference itself only restarts."""

    def prepare(self) -> None:
        self.switch.restart(self.fabric.target.old_ovs)
        super().prepare()
