"""What a fabric burns with no traffic. That slows both sides alike, so no rate shows it."""

import time

from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.usage import read_usage
from fabricbench.model.workloads import MEGABYTES_OF, Reading


class IdleProbe(FlowProbe):
    def open(self) -> None:
        """There is nothing to start."""

    def warm(self) -> None:
        """Or to get going."""

    def slice(self, settle: float, seconds: float) -> None:
        time.sleep(settle)
        packets, before = self._packets(), read_usage()
        time.sleep(seconds)
        after = read_usage()
        self._values = {
            "idle_cpu": 100 * after.cores_since(before),
            "idle_memory": after.megabytes,
            "idle_packets": max(0, self._packets() - packets) / (after.seconds - before.seconds),
        }
        programs = after.megabytes_by_program.items()
        self._counts = {MEGABYTES_OF + name: own for name, own in programs if own >= 1}

    def read(self) -> Reading:
        return self.summarize({})

    def summarize(self, totals: dict[str, float]) -> Reading:
        return Reading(self._values, self._counts)

    def _packets(self) -> int:
        """A loop in the kernel costs no process anything, but its interfaces count."""
        return sum(
            int(line.partition(":")[2].split()[9])
            for namespace in self.route.fabric.in_use
            for line in namespace.proc_net("dev").splitlines()[2:]
            if not line.lstrip().startswith("lo:")
        )
