"""A load that a fabric does not carry, as the preflight finds it."""

from typing import NamedTuple

from fabricbench.errors import DeadTraffic
from fabricbench.model.omissions import Reason
from fabricbench.model.workloads import Load


class Uncarried(NamedTuple):
    """This says why a fabric does not carry a load."""

    reason: Reason
    symptom: str = ""
    """If the load was sent and did not arrive, this is the message of the error that showed it."""

    def as_error(self, load: Load) -> DeadTraffic:
        """Return the failure of a test that cannot do without the load."""
        if self.reason == "crashes_old":
            return DeadTraffic(f"{load.workload} crashes a daemon of the old side")
        if self.reason in ("denied_by_rules", "too_few_ports"):
            return DeadTraffic(f"the rules do not permit {load.workload}")
        if self.reason == "not_in_dport":
            return DeadTraffic(f"--dport names no UDP port for {load.workload}")
        return DeadTraffic(self.symptom)
