"""A differential flame graph. The usual tools draw theirs with a script, which the page forbids."""

from matplotlib import colormaps

from fabricbench.model.results import FlameGraph
from fabricbench.report.charts import Picture
from fabricbench.report.plotting import canvas

_KEY = (
    "Callers are below, and a box is as wide as its share of the new side's CPU. A red function, "
    "with its callees, costs more for the same traffic than on the old side, and a blue one less."
)
_WIDTH_INCHES, _ROW_INCHES, _FONT_POINTS = 12, 0.17, 7.5
_CHARACTERS_ACROSS = _WIDTH_INCHES * 72 / (0.61 * _FONT_POINTS)
_LEAST_CHARACTERS = 4
_MOSTLY_NOISE = 0.03  # a narrower box stays pale


def draw(graph: FlameGraph) -> Picture:
    flames = graph.flames
    rows = 1 + max((each.depth for each in flames), default=0)
    changes = [
        (each.cost - each.reference_cost) / max(each.cost, each.reference_cost, _MOSTLY_NOISE)
        for each in flames
    ]
    with canvas(0.1 + rows * _ROW_INCHES, _WIDTH_INCHES) as drawn:
        axes = drawn.figure.subplots()
        axes.barh(
            [each.depth for each in flames],
            [each.cost for each in flames],
            left=[each.start for each in flames],
            height=1,
            color=[colormaps["coolwarm"](0.5 + 0.4 * each) for each in changes],
            edgecolor="white",
            linewidth=0.4,
        )
        for each in flames:
            if (room := int(each.cost * _CHARACTERS_ACROSS) - 1) >= _LEAST_CHARACTERS:
                label = each.name if len(each.name) <= room else f"{each.name[: room - 1]}…"
                place = each.start + 0.002, each.depth
                axes.text(*place, label, va="center", size=_FONT_POINTS, family="monospace")
        axes.set(xlim=(0, 1), ylim=(-0.5, rows - 0.5))
        axes.set_axis_off()
    files = " and ".join(graph.files.values())
    return Picture(f"Where {graph.traffic} spends its CPU", f"{_KEY} Stacks: {files}.", drawn.svg)
