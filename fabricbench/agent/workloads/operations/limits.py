"""Meters and policers: each must hold its rate, and let what is below it pass."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fabricbench.agent.operations.frames import frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation
from fabricbench.model.operation_figures import Count

_METER = 900
_FRAME = frame(size=1400)
_FRAMES_A_KBIT = 1000 / (8 * len(_FRAME))
_FRAMES_A_BATCH = 32
_LEAST_FRAMES = 500

# The first turn floods a limit that the agent can exceed.
_LOW_KBIT = 10_000
_LOW_BURST_KBIT = 200
_SECONDS_ABOVE_THE_LIMIT = 0.1

# Each later turn stays below a rate that is just past 2**32, in bits or in bytes a second. If the
# switch cuts such a rate to 32 bits, next to nothing is left of it.
_PAST_BITS_KBIT = 4_294_968
_PAST_BYTES_KBIT = 34_359_739


@dataclass(frozen=True)
class _HighLimit:
    """A limit that must let everything pass."""

    loss: str
    """The name of the count that says how much it dropped."""
    description: str
    kbit: int
    burst_kbit: int


# A meter is refilled each millisecond, so a burst of one millisecond is the shortest that works.
_HIGH_LIMITS = (
    _HighLimit("loss_4g", "the traffic lost below 4.3 Gbit/s when", _PAST_BITS_KBIT, 0),
    _HighLimit(
        "loss_4g_short_burst",
        "the traffic lost below 4.3 Gbit/s, with a short burst, when",
        _PAST_BITS_KBIT,
        _PAST_BITS_KBIT // 1000 + 1,
    ),
    _HighLimit(
        "loss_34g",
        "the traffic lost below 34 Gbit/s when",
        _PAST_BYTES_KBIT,
        _PAST_BYTES_KBIT // 1000 + 1,
    ),
)


@dataclass(frozen=True)
class _Flood:
    """The numbers of frames that were offered to a limit and that passed it, and the time taken."""

    sent: int
    arrived: int
    seconds: float

    def percent_lost_below(self, kbit: int) -> float:
        """Return the share of the frames within that rate that did not arrive."""
        due = min(self.sent, kbit * self.seconds * _FRAMES_A_KBIT)
        return 100 * max(0, 1 - self.arrived / due)

    def percent_above(self, kbit: int, burst_kbit: int) -> float:
        """Return by how much the frames that arrived exceeded that rate and burst."""
        allowed = (kbit * self.seconds + burst_kbit) * _FRAMES_A_KBIT
        return 100 * max(0, self.arrived / allowed - 1)


class _Limit(SwitchOperation, ABC):
    """Each turn sets another limit, and offers it frames as fast as the agent can."""

    turns = 1 + len(_HIGH_LIMITS)
    counted = (
        Count("excess", "% of its rate", 20, "the traffic above the rate when"),
        Count("loss", "% lost", 20, "the traffic lost below the rate when"),
        *(Count(limit.loss, "% lost", 20, limit.description) for limit in _HIGH_LIMITS),
    )

    @abstractmethod
    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        """Set the limit. With a burst of 0, the switch chooses the burst."""

    @abstractmethod
    def setting(self) -> object:
        """Return the rate and the burst that the switch has been given."""

    def warm(self) -> None:
        super().warm()
        self._last_setting = self.setting()

    def run(self, turn: int) -> None:
        if turn == 0:
            kbit = self.sized(_LOW_KBIT)
            flood = self._flood(kbit, _LOW_BURST_KBIT, _SECONDS_ABOVE_THE_LIMIT)
            self.counts["loss"] = flood.percent_lost_below(kbit)
            self.counts["excess"] = flood.percent_above(kbit, _LOW_BURST_KBIT)
        else:
            limit = _HIGH_LIMITS[turn - 1]
            flood = self._flood(limit.kbit, limit.burst_kbit)
            self.counts[limit.loss] = flood.percent_lost_below(limit.kbit)

    def check(self, turn: int) -> None:
        """See that the limit has changed. The counts judge whether it is the right one."""
        setting = self.setting()
        if setting == self._last_setting:
            raise self.not_done("the limit is still the last one")
        self._last_setting = setting

    def _flood(self, kbit: int, burst_kbit: int, least_seconds: float = 0) -> _Flood:
        """Set that limit, and offer it at least twice its burst."""
        self.limit_to(kbit, burst_kbit)
        self.settle()
        least_frames = max(_LEAST_FRAMES, 2 * burst_kbit * _FRAMES_A_KBIT)
        sent = arrived = 0
        seconds = 0.0
        start = time.monotonic()
        while seconds < least_seconds or sent < least_frames:
            arrived += self.offer([_FRAME] * _FRAMES_A_BATCH)
            sent += _FRAMES_A_BATCH
            seconds = time.monotonic() - start
        return _Flood(sent, arrived, seconds)


class MeterRate(_Limit):
    """The limit is an OpenFlow meter."""

    description = "limiting a rate by an OpenFlow meter"

    def prepare(self) -> None:
        self.ofctl("add-meter", f"meter={_METER},kbps,band=type=drop,rate=1")
        self.install([f"table={self.table},actions=meter:{_METER},output:{OUT}"])

    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        band = f"band=type=drop,rate={kbit}"
        if burst_kbit:
            band = f"burst,{band},burst_size={burst_kbit}"
        self.ofctl("mod-meter", f"meter={_METER},kbps,{band}")

    def setting(self) -> object:
        return self.openflow.meter(_METER)

    def close(self) -> None:
        self.ofctl("del-meter", f"meter={_METER}")


class PolicerRate(_Limit):
    """The limit is the ingress policer of the port at which the frames come in."""

    description = "limiting a rate by an ingress policer"

    def prepare(self) -> None:
        if self.fabric.target.datapath == "userspace":
            raise self.route.dead("the userspace datapath takes a frame before the policer does")
        self.install([f"table={self.table},actions=output:{OUT}"])
        self.limit_to(2 * _LOW_KBIT, _LOW_BURST_KBIT)
        if "police" not in self.command("tc", "filter", "show", "dev", "tenant-in", "ingress"):
            self.close()
            raise self.route.dead("no policer is set, as with a kernel that lacks act_police")

    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        settings = f"ingress_policing_rate={kbit}", f"ingress_policing_burst={burst_kbit}"
        self.vsctl("set", "interface", "tenant-in", *settings)

    def setting(self) -> object:
        (row,) = (row for row in self.switch.tables()["Interface"] if row["name"] == "tenant-in")
        return row["ingress_policing_rate"], row["ingress_policing_burst"]

    def offer(self, frames: Sequence[bytes]) -> int:
        """Send the frames with no marker after them, since that would be policed too.

        None is needed: the kernel has forwarded a frame by the time that the call returns.
        """
        self._send(frames)
        arrived = 0
        while self._receive(0):
            arrived += 1
        return arrived

    def close(self) -> None:
        self.limit_to(0, 0)


WORKLOADS = [
    MeterRate.declare("meter_rate", area="limits", order=4010),
    PolicerRate.declare("policer_rate", area="limits", order=4020, is_optional=True),
]
