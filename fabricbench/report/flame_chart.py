"""A differential flame graph. The usual tools draw theirs with a script, which the page forbids."""

from matplotlib import colormaps

from fabricbench.model.results import Flame, FlameGraph
from fabricbench.report.plotting import Picture, canvas

_KEY = (
    "Callers are below, and a box is as wide as its share of the new side's CPU. A red function, "
    "with its callees, costs more for the same traffic than on the old side, and a blue one less."
)
_WIDTH_INCHES = 12
_ROW_INCHES = 0.17
_FONT_POINTS = 7.5
# An inch has 72 points, and a monospace character is 0.61 of its size wide.
_CHARACTERS_ACROSS = _WIDTH_INCHES * 72 / (0.61 * _FONT_POINTS)
_LEAST_CHARACTERS = 4
_MOSTLY_NOISE = 0.03  # a narrower box stays pale


def draw(graph: FlameGraph) -> Picture:
    flames = graph.flames
    rows = 1 + max((flame.depth for flame in flames), default=0)
    with canvas(0.1 + rows * _ROW_INCHES, _WIDTH_INCHES) as drawn:
        axes = drawn.figure.subplots()
        axes.barh(
            [flame.depth for flame in flames],
            [flame.cost for flame in flames],
            left=[flame.start for flame in flames],
            height=1,
            color=[colormaps["coolwarm"](0.5 + 0.4 * _growth(flame)) for flame in flames],
            edgecolor="white",
            linewidth=0.4,
        )
        for flame in flames:
            label = _label(flame)
            if label:
                place = flame.start + 0.002, flame.depth
                axes.text(*place, label, va="center", size=_FONT_POINTS, family="monospace")
        axes.set(xlim=(0, 1), ylim=(-0.5, rows - 0.5))
        axes.set_axis_off()
    files = " and ".join(graph.files.values())
    return Picture(f"Where {graph.traffic} spends its CPU", f"{_KEY} Stacks: {files}.", drawn.svg)


def _growth(flame: Flame) -> float:
    """Return how much more a function costs on the new side, between -1 and 1."""
    return (flame.cost - flame.reference_cost) / max(
        flame.cost, flame.reference_cost, _MOSTLY_NOISE
    )


def _label(flame: Flame) -> str:
    """Return as much of a function's name as its box has room for, or nothing in a narrow box."""
    room = int(flame.cost * _CHARACTERS_ACROSS) - 1
    if room < _LEAST_CHARACTERS:
        return ""
    return flame.name if len(flame.name) <= room else f"{flame.name[: room - 1]}…"
