"""The look that all charts share, and the SVG that they become."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure


class Style(NamedTuple):
    """The look of one series."""

    colour: str
    marker: str
    dash: str


# Okabe and Ito's colours, with a marker and a dash each, for colour-blind readers and print.
STYLES = (
    Style("#0072B2", "o", "-"),
    Style("#D55E00", "s", "--"),
    Style("#009E73", "^", ":"),
    Style("#CC79A7", "v", "-."),
)
GUIDE_LINE: dict[str, Any] = {"color": "#888888", "linewidth": 0.8}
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


@dataclass(frozen=True)
class Picture:
    """A finished chart, for the page to show."""

    caption: str
    key: str
    """The sentence that says how to read the chart."""
    svg: str


@dataclass
class Canvas:
    """A figure to draw on. Its SVG is set when the block of `canvas` ends."""

    figure: Figure
    svg: str = field(init=False)


@contextmanager
def canvas(height_inches: float, width_inches: float = _WIDTH_INCHES) -> Iterator[Canvas]:
    """Give a new figure in the charts' look, and afterwards turn it into SVG for use in HTML."""
    with matplotlib.rc_context(_SETTINGS):
        drawn = Canvas(Figure(figsize=(width_inches, height_inches), layout="constrained"))
        yield drawn
        output = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        drawn.figure.savefig(output, format="svg", metadata=no_metadata)
        document = output.getvalue()
        drawn.svg = document[document.index("<svg") :]


def legend(figure: Figure, axes: Any) -> None:
    """Put a legend above the figure, with each label once, if anything has a label."""
    handles, labels = axes.get_legend_handles_labels()
    by_label = dict(zip(labels, handles, strict=True))
    if by_label:
        figure.legend(by_label.values(), by_label.keys(), loc="outside upper center", ncols=2)


def offset_in_row(index: int, count: int) -> float:
    """Return where the nth of several marks lies within their row, between -0.5 and 0.5."""
    return (index + 0.5) / count - 0.5
