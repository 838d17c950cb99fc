"""Connection tracking with a large table, and NAT with a small pool."""

import re
import time

from fabricbench.agent.operations.frames import SERVER, frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation

_ZONE, _FIRST_SMALL_ZONE = 900, 901
_POOL = "203.0.113.1"
_CONNECTIONS = 20_000


class _Tracking(SwitchOperation):
    def track(self, options: str = "") -> None:
        commit = f"ct(commit,zone={_ZONE},table={self.table + 1}{options})"
        passing = f"table={self.table + 1},ip,ct_state=+trk-inv,actions=output:{OUT}"
        self.install([f"table={self.table},ip,actions={commit}", passing])
        self.settle()

    def fill(self, connections: int) -> None:
        self.deliver(list(map(frame, range(connections))))

    def listing(self, zone: int = _ZONE, *options: str) -> str:
        return self.switch.ask("dpctl/dump-conntrack", *options, f"zone={zone}")

    def expect_connections(self, listing: str, wanted: int) -> None:
        # A twin's own traffic may be in the same zone.
        self.expect("connections listed", listing.count(f"dst={SERVER},"), wanted)

    def expect_full_zone(self) -> None:
        totals = re.findall(
            r"Total: (\d+)", self.switch.ask("dpctl/ct-stats-show", f"zone={_ZONE}")
        )
        self.expect_at_least("connections", sum(map(int, totals)), self.sized(_CONNECTIONS))

    def undo(self) -> None:
        self.switch.ask("dpctl/flush-conntrack", f"zone={_ZONE}")


class ConntrackInsert(_Tracking):
    turns = 4

    def prepare(self) -> None:
        self.track()
        self._frames = list(map(frame, range(self.sized(_CONNECTIONS))))

    def run(self, turn: int) -> None:
        self.deliver(self._frames[turn :: self.turns])

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames[turn :: self.turns])
        if turn == self.turns - 1:  # the switch walks the whole table to count it
            self.expect_full_zone()


class _Filled(_Tracking):
    turns = 4

    def prepare(self) -> None:
        self.track()
        self.fill(self.sized(_CONNECTIONS))


class ConntrackDump(_Filled):
    turns = 1
    _listing = ""

    def run(self, turn: int) -> None:
        self._listing = self.listing()

    def check(self, turn: int) -> None:
        self.expect_connections(self._listing, self.sized(_CONNECTIONS))


class ConntrackFlush(_Filled):
    """Each turn flushes its own zone of one connection, beside a zone that is full."""

    def prepare(self) -> None:
        super().prepare()
        zones = range(_FIRST_SMALL_ZONE, _FIRST_SMALL_ZONE + self.turns)
        commits = ",".join(f"ct(commit,zone={zone})" for zone in zones)
        self.install([f"table={self.table},priority=40000,udp,udp_src=1,actions={commits},{OUT}"])
        self.settle()

        def is_tracked() -> bool:
            self.offer([frame(port=1)])
            return f"dst={SERVER}," in self.listing(zones[-1])

        self.expect_soon(is_tracked, "there is no connection to flush")

    def run(self, turn: int) -> None:
        for _ in range(self.sized(10)):
            self.switch.ask("dpctl/flush-conntrack", f"zone={_FIRST_SMALL_ZONE + turn}")

    def check(self, turn: int) -> None:
        self.expect_connections(self.listing(_FIRST_SMALL_ZONE + turn), 0)
        if turn == self.turns - 1:  # or a flush of every zone would make the later turns fast
            self.expect_full_zone()


class ConntrackExpiry(_Tracking):
    """New connections take the place of as many that have timed out."""

    def prepare(self) -> None:
        self._kind = "netdev" if self.fabric.target.datapath == "userspace" else "system"
        if "{}" in self.vsctl("get", "Open_vSwitch", ".", "datapaths"):
            add = ("--id=@new", "create", "Datapath", "datapath_version=0")
            self.vsctl("--", *add, "--", "set", "Open_vSwitch", ".", f"datapaths:{self._kind}=@new")
        # OVS 4.0 ignores the policy that a zone starts with, and applies only a change to it.
        for seconds in (2, 1):
            timeouts = f"udp_first={seconds}", f"udp_single={seconds}"
            self.vsctl("--may-exist", "add-zone-tp", self._kind, f"zone={_ZONE}", *timeouts)
        self.track()
        self._require_short_timeouts()
        self._frames = list(map(frame, range(self.sized(_CONNECTIONS // 2))))
        self.deliver(self._frames)
        time.sleep(1.1)
        self.expect_delivered(self._frames)

    def run(self, turn: int) -> None:
        self.deliver(self._frames)

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames)

    def _require_short_timeouts(self) -> None:
        """This comes first, because the kernel removes what has expired when it lists a zone."""
        self.deliver([frame(port=1)])
        timeouts = re.findall(rf"dst={SERVER},.*timeout=(\d+)", self.listing(_ZONE, "-s"))
        if any(int(seconds) > 1 for seconds in timeouts):
            self.undo()
            raise self.not_done(
                "the zone's timeouts have no effect, as with a kernel that lacks "
                "CONFIG_NF_CONNTRACK_TIMEOUT"
            )

    def undo(self) -> None:
        super().undo()
        self.vsctl("del-zone-tp", self._kind, f"zone={_ZONE}")


class NatExhaustion(_Tracking):
    """Every port of the pool is taken, and clients still come."""

    turns = 4

    def prepare(self) -> None:
        self._pool = self.sized(4000)
        self.track(f",nat(src={_POOL}:10000-{9999 + self._pool})")
        if self.offer([frame(n, port=10_000 + n) for n in range(self._pool)]) < self._pool / 2:
            raise self.route.dead("the NAT pool does not fill")

    def run(self, turn: int) -> None:
        count = self.sized(250)
        self.offer([frame(self._pool + turn * count + n) for n in range(count)])

    def check(self, turn: int) -> None:
        """A refused client leaves no connection, so only the rule's counter shows that it came."""
        if turn < self.turns - 1:  # the counter is exact only once the cached flows are gone
            return
        self.switch.ask("revalidator/purge")
        offered = self._pool + self.turns * self.sized(250)
        self.expect_at_least(
            "packets sent to NAT", self.openflow.count_packets(self.table), offered
        )
        translated = self.listing().count(f"dst={_POOL},")
        self.expect_at_least("translated connections", translated, self._pool // 2)
