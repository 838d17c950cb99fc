"""Connection tracking with a large table, and NAT with a small pool."""

import re
import time
from contextlib import ExitStack

from fabricbench.agent.operations.frames import SERVER, frame
from fabricbench.agent.operations.on_switch import OUT, SwitchOperation

_ZONE, _FIRST_SMALL_ZONE = 900, 901
_POOL = "203.0.113.1"
_CONNECTIONS = 20_000
# A connection usually lasts 30 or 60 s, which a slow machine may need for the two sides' turns.
_LASTING_SECONDS = 3600
_KERNELS_UDP_TIMEOUT = "netfilter/nf_conntrack_udp_timeout"


class _Tracking(SwitchOperation):
    """Every frame goes through the connection tracker, in a zone of the operation's own."""

    def track(self, options: str = "") -> None:
        """Add the rules that commit each frame's connection, with those further options of `ct`."""
        self._undoing = ExitStack()
        self.set_timeouts()
        commit = f"ct(commit,zone={_ZONE},table={self.table + 1}{options})"
        passing = f"table={self.table + 1},ip,ct_state=+trk-inv,actions=output:{OUT}"
        self.install([f"table={self.table},ip,actions={commit}", passing])
        self.settle()

    def set_timeouts(self) -> None:
        """Make the connections outlast the operation."""
        if self.fabric.target.datapath == "userspace":
            self.set_zone_policy("netdev", _LASTING_SECONDS)
            return
        # Not every kernel has timeout policies for zones.
        namespace = self.switch.namespace
        usual = namespace.sysctl(_KERNELS_UDP_TIMEOUT)
        if usual:
            namespace.set_sysctl(_KERNELS_UDP_TIMEOUT, str(_LASTING_SECONDS))
            self._undoing.callback(namespace.set_sysctl, _KERNELS_UDP_TIMEOUT, usual)

    def set_zone_policy(self, datapath: str, seconds: int) -> None:
        """Let the zone's connections expire after that many seconds."""
        # The policy hangs on the datapath's row in the database, which may not exist yet.
        if datapath not in self.vsctl("get", "Open_vSwitch", ".", "datapaths"):
            add = ("--id=@new", "create", "Datapath", "datapath_version=0")
            refer = ("set", "Open_vSwitch", ".", f"datapaths:{datapath}=@new")
            self.vsctl("--", *add, "--", *refer)
        # OVS 4.0 ignores the policy that a zone starts with, and applies only a change to it.
        for value in (seconds + 1, seconds):
            timeouts = f"udp_first={value}", f"udp_single={value}"
            self.vsctl("--may-exist", "add-zone-tp", datapath, f"zone={_ZONE}", *timeouts)
        self._undoing.callback(self.vsctl, "del-zone-tp", datapath, f"zone={_ZONE}")

    def fill(self, connections: int) -> None:
        """Make that many connections, each from another client."""
        self.deliver(list(map(frame, range(connections))))

    def listing(self, zone: int = _ZONE, *options: str) -> str:
        return self.switch.appctl("dpctl/dump-conntrack", *options, f"zone={zone}")

    def expect_connections(self, listing: str, wanted: int) -> None:
        # A twin's own traffic may be in the same zone.
        self.expect("connections listed", listing.count(f"dst={SERVER},"), wanted)

    def expect_full_zone(self) -> None:
        totals = re.findall(
            r"Total: (\d+)", self.switch.appctl("dpctl/ct-stats-show", f"zone={_ZONE}")
        )
        self.expect_at_least("connections", sum(map(int, totals)), self.sized(_CONNECTIONS))

    def close(self) -> None:
        self.switch.appctl("dpctl/flush-conntrack", f"zone={_ZONE}")
        self._undoing.close()


class ConntrackInsert(_Tracking):
    """Each turn adds a quarter of the connections."""

    description = "filling the conntrack table"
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
    """The zone holds all of its connections before the first turn."""

    turns = 4

    def prepare(self) -> None:
        self.track()
        self.fill(self.sized(_CONNECTIONS))


class ConntrackDump(_Filled):
    """The switch lists the whole zone."""

    description = "listing the conntrack table"
    turns = 1
    _listing = ""

    def run(self, turn: int) -> None:
        self._listing = self.listing()

    def check(self, turn: int) -> None:
        self.expect_connections(self._listing, self.sized(_CONNECTIONS))


class ConntrackFlush(_Filled):
    """Each turn flushes its own zone of one connection, beside a zone that is full."""

    description = "flushing a conntrack zone"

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
            self.switch.appctl("dpctl/flush-conntrack", f"zone={_FIRST_SMALL_ZONE + turn}")

    def check(self, turn: int) -> None:
        self.expect_connections(self.listing(_FIRST_SMALL_ZONE + turn), 0)
        if turn == self.turns - 1:  # or a flush of every zone would make the later turns fast
            self.expect_full_zone()


class ConntrackExpiry(_Tracking):
    """New connections take the place of as many that have timed out."""

    description = "replacing expired connections"

    def set_timeouts(self) -> None:
        datapath = "netdev" if self.fabric.target.datapath == "userspace" else "system"
        self.set_zone_policy(datapath, seconds=1)

    def prepare(self) -> None:
        self.track()
        self._require_short_timeouts()
        if self.is_preflight:
            return
        self._frames = list(map(frame, range(self.sized(_CONNECTIONS // 2))))
        self.deliver(self._frames)
        time.sleep(1.1)
        self.expect_delivered(self._frames)

    def run(self, turn: int) -> None:
        self.deliver(self._frames)

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames)

    def _require_short_timeouts(self) -> None:
        """Fail unless a connection expires within a second.

        This must precede the filling, because the kernel removes what has expired when it lists a
        zone.
        """
        self.deliver([frame(port=1)])
        timeouts = re.findall(rf"dst={SERVER},.*timeout=(\d+)", self.listing(_ZONE, "-s"))
        if any(int(seconds) > 1 for seconds in timeouts):
            self.close()
            raise self.not_done(
                "the zone's timeouts have no effect, as with a kernel that lacks "
                "CONFIG_NF_CONNTRACK_TIMEOUT"
            )


class NatExhaustion(_Tracking):
    """Every port of the pool is taken, and clients still come."""

    description = "translating with a full pool of NAT ports"
    turns = 4

    def prepare(self) -> None:
        self._pool_size = self.sized(4000)
        self.track(f",nat(src={_POOL}:10000-{9999 + self._pool_size})")
        frames = [frame(client, port=10_000 + client) for client in range(self._pool_size)]
        if self.offer(frames) < self._pool_size / 2:
            raise self.route.dead("the NAT pool does not fill")

    def run(self, turn: int) -> None:
        count = self.sized(250)
        first = self._pool_size + turn * count
        self.offer([frame(client) for client in range(first, first + count)])

    def check(self, turn: int) -> None:
        # A refused client leaves no connection, so only the rule's counter shows that it came. That
        # counter is exact only once the cached flows are gone, which must wait for the last turn.
        if turn < self.turns - 1:
            return
        self.switch.appctl("revalidator/purge")
        offered = self._pool_size + self.turns * self.sized(250)
        self.expect_at_least(
            "packets sent to NAT", self.openflow.count_packets(self.table), offered
        )
        translated = self.listing().count(f"dst={_POOL},")
        self.expect_at_least("translated connections", translated, self._pool_size // 2)


WORKLOADS = [
    ConntrackInsert.declare("conntrack_insert", area="conntrack", order=2010),
    ConntrackFlush.declare("conntrack_flush", area="conntrack", order=2020),
    ConntrackDump.declare("conntrack_dump", area="conntrack", order=2030),
    NatExhaustion.declare("nat_exhaustion", area="conntrack", order=2040),
    ConntrackExpiry.declare("conntrack_expiry", area="conntrack", order=2050, is_optional=True),
]
