"""Read the summary of iputils' or BusyBox's ping, in the C locale."""

import re
from dataclasses import dataclass

from fabricbench.errors import FabricError


@dataclass(frozen=True)
class PingSummary:
    """The packets that a ping sent and got back, and their mean round trip if any came back."""

    sent: int
    received: int
    mean_ms: float | None


def parse_ping(text: str) -> PingSummary:
    counts = re.search(r"(\d+) packets transmitted, (\d+) (?:packets )?received", text)
    if not counts:
        raise FabricError(f"ping printed no summary: {text.strip()[-200:]}")
    times = re.search(r"min/avg/max\S* = [\d.]+/([\d.]+)/", text)
    return PingSummary(int(counts[1]), int(counts[2]), float(times[1]) if times else None)
