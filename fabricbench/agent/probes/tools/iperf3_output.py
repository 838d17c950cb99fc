"""Read iperf3's JSON, from either end. Its exit status does not show whether the test worked."""

import json
import re
from dataclasses import dataclass
from typing import Any

from fabricbench.errors import FabricError

OLDEST = (3, 9)


class Iperf3Failed(FabricError):
    """iperf3 itself says that the test failed."""


@dataclass(frozen=True)
class Iperf3Result:
    """What one end of iperf3 reports. A figure that this end cannot know is None."""

    seconds: float
    block_bytes: int
    sent_bytes: int | None
    received_bytes: int | None
    retransmits: int | None
    congestion: str | None

    @property
    def received_bits_per_second(self) -> float:
        return 8 * (self.received_bytes or 0) / self.seconds

    @property
    def loss(self) -> float | None:
        """The share of bytes that were lost. iperf3's own count misses drops at the end."""
        if not self.sent_bytes or self.received_bytes is None:
            return None
        return 1 - self.received_bytes / self.sent_bytes


def parse_iperf3(text: str) -> Iperf3Result:
    try:
        # Notices may stand before and after the JSON.
        report, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        if "error" in report:
            raise Iperf3Failed(f"iperf3: {report['error']}")
        _require_supported(report["start"]["version"])
        return _result(report)
    except (ValueError, KeyError, TypeError):
        raise FabricError(f"iperf3 gave no whole result: {text.strip()[-300:]!r}") from None


def _require_supported(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise FabricError(f"{version} is too old: iperf {OLDEST[0]}.{OLDEST[1]} or later is needed")


def _result(report: dict[str, Any]) -> Iperf3Result:
    test = report["start"]["test_start"]
    sent, received = _totals(report)
    seconds = float((received or sent)["seconds"])
    is_timed = not (test["bytes"] or test["blocks"])
    if is_timed and seconds < 0.95 * test["duration"]:
        raise FabricError(f"iperf3 stopped after {seconds:.2f} of {test['duration']} s")
    return Iperf3Result(
        seconds=seconds,
        block_bytes=test["blksize"],
        sent_bytes=sent["bytes"] if sent else None,
        received_bytes=received["bytes"] if received else None,
        retransmits=sent.get("retransmits") if sent else None,
        congestion=report["end"].get("sender_tcp_congestion"),
    )


def _totals(report: dict[str, Any]) -> tuple[Any, Any]:
    """Return the sender's totals and the receiver's, with None for any that this end lacks."""
    end = report["end"]
    is_server = "accepted_connection" in report["start"]
    is_receiver = is_server != bool(report["start"]["test_start"]["reverse"])
    if "sum_received" in end:
        sent, received = end["sum_sent"], end["sum_received"]
    elif is_receiver:
        # For UDP before iperf 3.11, `sum` is the sender's, and only the intervals are this end's.
        intervals = [interval["sum"] for interval in report["intervals"]]
        received_bytes = sum(interval["bytes"] for interval in intervals)
        sent, received = end["sum"], {"bytes": received_bytes, "seconds": intervals[-1]["end"]}
    else:
        sent, received = end["sum"], None
    if not is_server:
        return sent, received
    # A server prints its report before it has the client's figures.
    if is_receiver:
        return None, received
    return sent, None
