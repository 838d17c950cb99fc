"""Connection tracking with a large table, and NAT with a small pool."""

import time

from fabricbench.agent.operations.frames import frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation

_ZONE, _EMPTY_ZONE = 900, 901
_CONNECTIONS = 20_000


class _Tracking(SwitchOperation):
    def track(self, options: str = "") -> None:
        commit = f"ct(commit,zone={_ZONE},table={self.table + 1}{options})"
        passing = f"table={self.table + 1},ip,ct_state=+trk-inv,actions=output:{OUT}"
        self.add_flows([f"table={self.table},ip,actions={commit}", passing])
        self.settle()

    def fill(self, connections: int) -> None:
        self.deliver(list(map(frame, range(connections))))

    def entries(self) -> int:
        return self.switch.ask("dpctl/dump-conntrack", f"zone={_ZONE}").count("\n")

    def undo(self) -> None:
        self.switch.ask("dpctl/flush-conntrack", f"zone={_ZONE}")


class ConntrackInsert(_Tracking):
    turns = 4

    def prepare(self) -> None:
        self.track()
        self._frames = list(map(frame, range(self.sized(_CONNECTIONS))))

    def run(self, turn: int) -> None:
        self.deliver(self._frames[turn :: self.turns])


class _Filled(_Tracking):
    turns = 4

    def prepare(self) -> None:
        self.track()
        self.fill(self.sized(_CONNECTIONS))


class ConntrackDump(_Filled):
    turns = 1

    def run(self, turn: int) -> None:
        if (found := self.entries()) < self.sized(_CONNECTIONS):
            raise self.route.dead(f"conntrack lists only {found:,} of its connections")


class ConntrackFlush(_Filled):
    """Of a zone that is empty, beside one that is full."""

    def run(self, turn: int) -> None:
        for _ in range(self.sized(10)):
            self.switch.ask("dpctl/flush-conntrack", f"zone={_EMPTY_ZONE}")


class ConntrackExpiry(_Tracking):
    """New connections take the place of as many that have timed out."""

    def prepare(self) -> None:
        self._kind = "netdev" if self.fabric.target.datapath == "userspace" else "system"
        if "{}" in self.vsctl("get", "Open_vSwitch", ".", "datapaths"):
            add = ("--id=@new", "create", "Datapath", "datapath_version=0")
            self.vsctl("--", *add, "--", "set", "Open_vSwitch", ".", f"datapaths:{self._kind}=@new")
        self.vsctl("add-zone-tp", self._kind, f"zone={_ZONE}", "udp_first=1", "udp_single=1")
        self.track()
        self._frames = list(map(frame, range(self.sized(_CONNECTIONS // 2))))
        self.deliver(self._frames)
        time.sleep(1.1)

    def run(self, turn: int) -> None:
        self.deliver(self._frames)

    def undo(self) -> None:
        super().undo()
        self.vsctl("del-zone-tp", self._kind, f"zone={_ZONE}")


class NatExhaustion(_Tracking):
    """Every port of the pool is taken, and clients still come."""

    turns = 4

    def prepare(self) -> None:
        self._pool = self.sized(4000)
        self.track(f",nat(src=203.0.113.1:10000-{9999 + self._pool})")
        if self.offer([frame(n, port=10_000 + n) for n in range(self._pool)]) < self._pool / 2:
            raise self.route.dead("the NAT pool does not fill")

    def run(self, turn: int) -> None:
        count = self.sized(250)
        self.offer([frame(self._pool + turn * count + n) for n in range(count)])
