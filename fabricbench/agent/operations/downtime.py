"""Restarts of Open vSwitch under traffic."""

from fabricbench.agent.operations.on_switch import SwitchOperation


class Restart(SwitchOperation):
    def run(self, turn: int) -> None:
        self.switch.restart(self.fabric.target.ovs)


class Upgrade(Restart):
    """From the reference's build. The reference itself only restarts."""

    def prepare(self) -> None:
        self.switch.restart(self.fabric.target.old_ovs)
