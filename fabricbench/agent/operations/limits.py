"""Meters and policers: each must hold its rate, and let what is below it pass."""

import time
from collections.abc import Sequence

from fabricbench.agent.operations.frames import frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation

_METER = 900
_LOW_KBIT, _BURST_KBIT = 10_000, 200
# Just past 2**32, in bits and in bytes a second. Cut to 32 bits, next to nothing is left.
_PAST_BITS, _PAST_BYTES = 4_294_968, 34_359_739
# By the count of its loss: a rate and a burst. A meter is refilled by the millisecond, so a shorter
# burst would let nothing more pass.
_HIGH = {
    "loss_4g": (_PAST_BITS, 0),
    "loss_4g_short_burst": (_PAST_BITS, _PAST_BITS // 1000 + 1),
    "loss_34g": (_PAST_BYTES, _PAST_BYTES // 1000 + 1),
}
_SECONDS = 0.1
_FRAME = frame(size=1400)
_FRAMES_A_KBIT = 1000 / (8 * len(_FRAME))


class _Limit(SwitchOperation):
    turns = 1 + len(_HIGH)
    counted = ("excess", "% of its rate", 20), *((k, "% lost", 20) for k in ("loss", *_HIGH))

    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        """With a burst of 0, the switch chooses one."""
        raise NotImplementedError

    def setting(self) -> object:
        """Return the rate and the burst that the switch has been given."""
        raise NotImplementedError

    def warm(self) -> None:
        super().warm()
        self._last_setting = self.setting()

    def check(self, turn: int) -> None:
        """Each turn sets another limit. Its counts judge whether that is the right one."""
        setting = self.setting()
        if setting == self._last_setting:
            raise self.not_done("the limit is still the last one")
        self._last_setting = setting

    def run(self, turn: int) -> None:
        cases = {"loss": (self.sized(_LOW_KBIT), _BURST_KBIT), **_HIGH}
        name, (kbit, burst_kbit) = list(cases.items())[turn]
        self.limit_to(kbit, burst_kbit)
        self.settle()
        sent, arrived, seconds = self.flood(max(500, 2 * burst_kbit * _FRAMES_A_KBIT), not turn)
        due = min(sent, kbit * seconds * _FRAMES_A_KBIT)
        self.counts[name] = 100 * max(0, 1 - arrived / due)
        if not turn:  # the only rate that the agent can exceed
            allowed = (kbit * seconds + burst_kbit) * _FRAMES_A_KBIT
            self.counts["excess"] = 100 * max(0, arrived / allowed - 1)

    def flood(self, least: float, is_timed: bool) -> tuple[int, int, float]:
        sent, arrived, start = 0, 0, time.monotonic()
        while (seconds := time.monotonic() - start) < _SECONDS * is_timed or sent < least:
            sent, arrived = sent + 32, arrived + self.offer([_FRAME] * 32)
        return sent, arrived, seconds


class MeterRate(_Limit):
    def prepare(self) -> None:
        self.ofctl("add-meter", f"meter={_METER},kbps,band=type=drop,rate=1")
        self.install([f"table={self.table},actions=meter:{_METER},output:{OUT}"])

    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        flag, size = ("burst,", f",burst_size={burst_kbit}") if burst_kbit else ("", "")
        self.ofctl("mod-meter", f"meter={_METER},kbps,{flag}band=type=drop,rate={kbit}{size}")

    def setting(self) -> object:
        return self.openflow.meter(_METER)

    def undo(self) -> None:
        self.ofctl("del-meter", f"meter={_METER}")


class PolicerRate(_Limit):
    def prepare(self) -> None:
        if self.fabric.target.datapath == "userspace":
            raise self.route.dead("the userspace datapath takes a frame before the policer does")
        self.install([f"table={self.table},actions=output:{OUT}"])
        self.limit_to(2 * _LOW_KBIT, _BURST_KBIT)
        if "police" not in self.command("tc", "filter", "show", "dev", "tenant-in", "ingress"):
            self.undo()
            raise self.route.dead("no policer is set, as with a kernel that lacks act_police")

    def limit_to(self, kbit: int, burst_kbit: int) -> None:
        settings = f"ingress_policing_rate={kbit}", f"ingress_policing_burst={burst_kbit}"
        self.vsctl("set", "interface", "tenant-in", *settings)

    def setting(self) -> object:
        (row,) = (row for row in self.switch.tables()["Interface"] if row["name"] == "tenant-in")
        return row["ingress_policing_rate"], row["ingress_policing_burst"]

    def offer(self, frames: Sequence[bytes]) -> int:
        """A marker would be policed too. The kernel has forwarded a frame once it is sent."""
        self._send(frames)
        return sum(1 for _ in iter(lambda: self._receive(0), b""))

    def undo(self) -> None:
        self.limit_to(0, 0)
