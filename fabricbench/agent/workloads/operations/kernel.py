"""One operation for each of the kernel's tables in agent/operations/tables/kinds.py."""

from dataclasses import replace

from fabricbench.agent.operations.tables.kinds import TABLES, Table
from fabricbench.agent.operations.tables.measuring import KernelTable
from fabricbench.model.operation_figures import USUAL_FIGURES
from fabricbench.model.workloads import Metric, Workload

_FIRST_ORDER = 9000
# Earlier releases had operations of these names. A tune script's gate has only these four.
_ALSO_FOR_A_TUNE_SCRIPT = ("nft_rules", "nft_sets", "ipsets", "namespace_churn")


def _metrics(name: str, table: Table) -> list[Metric]:
    held = f"{table.size:,} {table.entries}"
    cpu = replace(USUAL_FIGURES["cpu"].metric_of(name, ""), base=0.5, tolerance_if_counted=0.1)
    packet = replace(cpu, wall_unit="µs", instruction_unit="kinstr", base=0)
    # The kernel frees much of its memory later, and that work falls into a long step by chance.
    bulk = replace(cpu, base=5, tolerance=0.4, tolerance_if_counted=0.2, noise_factor=2)
    memory = replace(
        USUAL_FIGURES["memory"].metric_of(name, ""),
        base=4,
        tolerance=0.1,
        tolerance_if_counted=0.1,
        is_sum_of_programs=True,
        needs_own_kernel=True,
    )
    figures = [
        ("", cpu, f"the CPU time for a further change beside {held}"),
        ("_fill", bulk, f"the CPU time for adding {held}"),
        ("_dump", bulk, f"the CPU time for listing {held}"),
        ("_empty", bulk, f"the CPU time for removing {held}"),
        ("_memory", memory, f"the kernel's memory for {held}"),
        (
            "_growth",
            _projected(cpu, tolerance_if_counted=0.4, noise_factor=4),
            f"the likely cost of a change beside four times {held}",
        ),
    ]
    if table.has_packets:
        figures += [
            ("_packet", packet, f"the cost of a packet beside {held}"),
            (
                "_packet_growth",
                _projected(packet, tolerance_if_counted=0.2, noise_factor=2),
                f"the likely cost of a packet beside four times {held}",
            ),
        ]
    return [
        replace(metric, name=name + suffix, description=text) for suffix, metric, text in figures
    ]


def _projected(metric: Metric, tolerance_if_counted: float, noise_factor: float) -> Metric:
    """A projection has several times the noise of the two figures that it rests on."""
    return replace(
        metric,
        is_projected=True,
        tolerance=0.6,
        tolerance_if_counted=tolerance_if_counted,
        noise_factor=noise_factor,
    )


def _declare(position: int, name: str, table: Table) -> Workload:
    is_of_earlier_releases = name in _ALSO_FOR_A_TUNE_SCRIPT
    earlier_figures = ("cpu", "gap") if is_of_earlier_releases else ()
    return Workload(
        name,
        tuple(_metrics(name, table)),
        omitted_metrics=tuple(
            figure.metric_of(name, f"changing {table.entries}")
            for key, figure in USUAL_FIGURES.items()
            if key in earlier_figures
        ),
        forms=("operation",),
        probe=KernelTable,
        affected_by=frozenset({"kernel", "tune"} if is_of_earlier_releases else {"kernel"}),
        area="kernel",
        order=_FIRST_ORDER + position,
        manner="operation",
        has_directions=False,
        is_optional=True,
        is_special=True,
        is_gross=True,
        stands_alone=True,
    )


WORKLOADS = [_declare(position, *row) for position, row in enumerate(TABLES.items())]
