"""Read iperf3's JSON, from either end. Its exit status proves nothing, so this must."""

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
    """A figure that this end cannot know is None."""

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
        """From bytes: iperf3's own count of gaps misses drops at the end."""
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
    test, end = report["start"]["test_start"], report["end"]
    is_server = "accepted_connection" in report["start"]
    is_receiver = is_server != bool(test["reverse"])
    if "sum_received" in end:
        sent, received = end["sum_sent"], end["sum_received"]
    elif is_receiver:  # UDP before 3.11: `sum` is the sender's, and only intervals are our own
        sums = [interval["sum"] for interval in report["intervals"]]
        sent = end["sum"]
        received = {"bytes": sum(each["bytes"] for each in sums), "seconds": sums[-1]["end"]}
    else:
        sent, received = end["sum"], None
    if is_server:  # it prints before it has the client's figures
        sent, received = (None, received) if is_receiver else (sent, None)
    seconds = float((received or sent)["seconds"])
    if seconds < 0.95 * test["duration"] and not (test["bytes"] or test["blocks"]):
        raise FabricError(f"iperf3 stopped after {seconds:.2f} of {test['duration']} s")
    return Iperf3Result(
        seconds=seconds,
        block_bytes=test["blksize"],
        sent_bytes=sent["bytes"] if sent else None,
        received_bytes=received["bytes"] if received else None,
        retransmits=sent.get("retransmits") if sent else None,
        congestion=end.get("sender_tcp_congestion"),
    )
