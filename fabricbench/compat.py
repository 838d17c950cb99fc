"""Names that a release had and that have moved since. Programs that use them keep working."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "fabricbench."
_MOVED = {
    "baseline": ["claims.baseline", "claims.baseline_files"],
    "bench": ["claims.bench", "claims.recording"],
    "bisection": ["cli.bisection"],
    "capacity": ["target.capacity"],
    "change": ["claims.change"],
    "commands": ["cli"],
    "guest": ["target.guest"],
    "guest.kernel": ["target.images.kernel"],
    "guest.machine": ["target.guest.machine", "host.qemu"],
    "judge": ["stats.judge"],
    "lab": ["sampling.run"],
    "limits": ["model.limits", "model.limits_reader"],
    "lock": ["host.lock"],
    "metrics": ["model.workloads", "model.bundled_workloads", "topology"],
    "option_values": ["plugin.option_values"],
    "pace": ["sampling.schedule", "model.plan"],
    "plan": ["model.plan"],
    "programs": ["host.programs"],
    "results": ["model.results"],
    "results_reader": ["model.results_reader"],
    "site": ["model.target"],
    "site_facts": ["host.facts", "target.facts"],
    "suite_folder": ["host.suite_folder"],
    "sweep": ["claims.offered"],
    "trial": ["sampling.sampler", "sampling.rounds"],
    "wording": ["report.wording"],
}
"""Each old module, and those that now hold its names."""
_RENAMED = {
    "GATE_PROBES": "GATE_WORKLOADS",
    "Lab": "Run",
    "Pace": "Schedule",
    "PROBE_NAMES": "METRIC_CHOICES",
    "Site": "Target",
    "Trial": "Sampler",
    "YARDSTICK": "CPU_CALIBRATION",
    "compare_sites": "compare_targets",
    "pace_for": "schedule_for",
}


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = name.removeprefix(_PACKAGE)
        if old == name or old not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=any(k.startswith(f"{old}.") for k in _MOVED))

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for new in _MOVED[module.__name__.removeprefix(_PACKAGE)]:
            for name, value in vars(import_module(_PACKAGE + new)).items():
                if not name.startswith("_") and not isinstance(value, ModuleType):
                    names[name] = value
        names |= {old: names[new] for old, new in _RENAMED.items() if new in names}


def install() -> None:
    sys.meta_path.append(_OldModules())


def renamed(new: str) -> property:
    """For the body of a class, under an attribute's old name."""
    return property(lambda self: getattr(self, new))
