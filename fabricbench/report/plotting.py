"""The look that all charts share, and the SVG that they become."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, with a marker and a dash each, for colour-blind readers and print.
STYLES = (
    ("#0072B2", "o", "-"),
    ("#D55E00", "s", "--"),
    ("#009E73", "^", ":"),
    ("#CC79A7", "v", "-."),
)
_WIDTH_INCHES = 5  # narrow, so that the text is still legible on a phone
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#dddddd",
    "legend.frameon": False,
}


@dataclass
class Canvas:
    figure: Figure
    svg: str = field(init=False)


@contextmanager
def canvas(height_inches: float, width_inches: float = _WIDTH_INCHES) -> Iterator[Canvas]:
    with matplotlib.rc_context(_SETTINGS):
        drawn = Canvas(Figure(figsize=(width_inches, height_inches), layout="constrained"))
        yield drawn
        out, unsaid = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
        drawn.figure.savefig(out, format="svg", metadata=unsaid)
        drawn.svg = out.getvalue()[out.getvalue().index("<svg") :]


def legend(figure: Figure, axes: Any) -> None:
    named = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    if named:
        figure.legend(named.values(), named.keys(), loc="outside upper center", ncols=2)
