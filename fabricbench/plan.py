"""What a run is asked to do, once its options have been read."""

from dataclasses import dataclass, field

from fabricbench.limits import Limits
from fabricbench.metrics import Direction, Load
from fabricbench.pace import Profile
from fabricbench.results import Results
from fabricbench.site import Site


@dataclass(frozen=True)
class Plan:
    site: Site
    limits: Limits
    probes: tuple[str, ...] = ()
    """Those that were asked for. With none, each experiment takes its own."""
    directions: tuple[Direction, ...] = ("forward",)
    profile: Profile = "quick"
    reference: Site | None = None
    baselines: dict[str, Results] = field(default_factory=dict)
    tolerance: float | None = None

    @property
    def judges_a_change(self) -> bool:
        return bool(self.reference or self.baselines)

    def limit_of_change(self, metric: str, load: Load) -> float:
        """The lowest ratio, new over old, that passes."""
        stated = self.limits.section("tolerance")
        if load.form == "unconstrained":
            return 1 - max(stated.tcp_unconstrained, self.tolerance or 0)
        if metric == "latency_p99":
            return 1 - max(stated.latency_p99, self.tolerance or 0)
        usual = max(stated.default, stated.baseline if self.baselines else 0)
        return 1 - (self.tolerance or usual)
