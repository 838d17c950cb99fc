"""The bundled workloads. A run's registry also has its suite's."""

from dataclasses import replace

from fabricbench.model.workloads import Form, Metric, Statistic, Traffic, Workload, metrics_of

_FLOW: tuple[Form, ...] = ("peak", "quiet")
# The largest buffer that Linux's default rmem_max allows.
_UDP_BUFFER = ("window", 208 * 1024)


def _rate(name: str) -> Metric:
    return Metric(name, "Gbit/s", "bit/instr")


def _round_trip(name: str) -> Metric:
    return Metric(name, "µs", "kinstr", higher_is_better=False)


def _packets(name: str) -> Metric:
    return Metric(name, "kpps", "packets/Minstr")


def _connections(name: str) -> Metric:
    return Metric(name, "kconn/s", "conn/Minstr")


def _datagrams(statistic: Statistic, **options: int) -> Traffic:
    return Traffic("datagrams", (statistic,), (_UDP_BUFFER, *options.items()))


def _generated(metric: Metric, form: Form, traffic: Traffic) -> Workload:
    return Workload(
        metric.name, (metric,), (form,), traffic=traffic, is_optional=True, is_coarse=True
    )


def _cost(name: str, unit: str, base: float) -> Metric:
    return Metric(name, unit, unit, higher_is_better=False, base=base)


def _share(name: str) -> Metric:
    return _cost(name, "in 10,000", base=10)


def _wait(name: str, base: float) -> Metric:
    return Metric(name, "ms", "Minstr", higher_is_better=False, base=base)


def _gross(traffic: Traffic, *metrics: Metric) -> Workload:
    """Any fabric carries TCP."""
    is_optional = traffic.is_udp or "sctp" in dict(traffic.options)
    usual = Workload(metrics[0].name, metrics, ("quiet",), traffic=traffic, is_optional=is_optional)
    return replace(usual, is_coarse=True, is_gross=True, turns=2)


def _numbered(*statistics: Statistic, per_turn: int = 512, **options: int) -> Traffic:
    return Traffic("numbered", ("thousands", *statistics), (*options.items(),), per_turn=per_turn)


def _writes(name: str, size: int, **options: int) -> Workload:
    """With Nagle's algorithm, flows settle into rhythms of different speeds."""
    given = (("size", size), ("no_delay", 1), *options.items())
    return _gross(replace(_BULK, options=given), _rate(name))


def _idle(name: str, **options: int) -> Workload:
    traffic = Traffic("idle", ("wait",), (*options.items(),), per_turn=1)
    return replace(_gross(traffic, _wait(name, base=100)), manner="idle")


_BULK = Traffic("bulk", ("gigabits",))
_EXCHANGE = ("exchange", 1)
# In the order of a round, which may end before those that wait.
_OF_APPLICATIONS = (
    _gross(
        Traffic("connections", ("thousands", "failed"), (_EXCHANGE, ("transfers", 1)), per_turn=30),
        _connections("tcp_transfers"),
        _share("tcp_transfers_failed"),
    ),
    _gross(
        Traffic(
            "connections", ("thousands", "failed"), (_EXCHANGE, ("same_ports", 1)), per_turn=24
        ),
        _connections("tcp_reconnect"),
        _share("tcp_reconnect_failed"),
    ),
    # TCP would join writes that are held up, and a slower fabric would then read faster.
    _writes("tcp_small_writes", 200, apart=1),
    _writes("tcp_sendfile", 32768, sendfile=1),
    _writes("tcp_duplex", 32768, echo=1),
    _gross(
        Traffic("requests", ("median",), (("sctp", 1), ("size", 4000))), _round_trip("sctp_latency")
    ),
    _gross(
        _numbered("lost", "duplicated", "reordered", "corrupted", "translated", per_turn=1024),
        _packets("udp_delivery"),
        *map(_share, ("udp_loss", "udp_duplicates", "udp_reordering", "udp_corruption")),
        _share("udp_ports_changed"),
    ),
    _gross(
        _numbered("lost", "corrupted", sizes=1, per_turn=168),  # each size once
        _packets("udp_sizes"),
        *map(_share, ("udp_sizes_lost", "udp_sizes_corrupted")),
    ),
    _gross(
        _numbered("lost", new_flows=1, per_turn=256),
        _packets("udp_new_flows"),
        _share("udp_new_flows_lost"),
    ),
    replace(
        _gross(
            _numbered("misdelivered", multicast=1),
            _packets("udp_multicast"),
            _share("udp_multicast_faults"),
        ),
        repeats_on_ipv6=True,
    ),
    _gross(
        _numbered("misdelivered", broadcast=1),
        _packets("udp_broadcast"),
        _share("udp_broadcast_faults"),
    ),
    _gross(
        _numbered("misdelivered", "remarked", marks=1),
        _packets("udp_marked"),
        *map(_share, ("udp_marked_faults", "udp_marks_changed")),
    ),
    replace(
        _gross(
            Traffic("connections", ("wait",), (_EXCHANGE,), per_turn=1, is_cold=True),
            _wait("first_packet", base=2),
        ),
        manner="at_once",
        repeats_on_ipv6=True,
    ),
    replace(
        _gross(
            Traffic("requests", ("wait",), (("split", 1),), per_turn=1),
            _wait("tcp_split_request", base=2),
        ),
        manner="at_once",
        turns=1,
    ),
)
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "tcp",
            (_rate("tcp"),),
            (*_FLOW, "unconstrained"),
            has_streams=True,
            traffic=_BULK,
            repeats_on_ipv6=True,
        ),
        Workload(
            "udp",
            (_packets("udp"),),
            _FLOW,
            traffic=_datagrams("thousands", size=64),
            is_optional=True,
            repeats_on_ipv6=True,
        ),
        Workload(
            "latency",
            (_round_trip("latency"), replace(_round_trip("latency_p99"), is_tail=True)),
            _FLOW,
            starts_slowly=True,
            needs_long_slices=True,  # a pause by signal disturbs the tail
            traffic=Traffic("requests", ("median", "p99")),
            repeats_on_ipv6=True,
        ),
        Workload(
            "connect",
            (_connections("connect"),),
            _FLOW,
            traffic=Traffic("connections", ("thousands",)),
        ),
        Workload(
            "nuttcp",
            (_rate("nuttcp"),),
            _FLOW,
            in_gate=False,
            traffic=replace(_BULK, options=(("size", 1500),)),
        ),
        Workload("pdr", (_rate("pdr"),), in_gate=False),
        Workload("offered", (_rate("udp_sent"), _rate("udp_received")), in_gate=False),
        _generated(_rate("tcp_streams"), "unconstrained", replace(_BULK, on_every_core=True)),
        _generated(_packets("udp_flows"), "quiet", _datagrams("thousands", size=64, flows=512)),
        _generated(_rate("udp_mtu"), "quiet", _datagrams("gigabits")),
        _generated(_rate("udp_gso"), "quiet", _datagrams("gigabits", segments=32)),
        # A flood loses fragments, and their siblings then fill the reassembly queue for 30 s.
        replace(
            _generated(
                _rate("udp_fragments"), "quiet", _datagrams("gigabits", size=10_000, receipts=1)
            ),
            repeats_on_ipv6=True,
        ),
        _generated(
            _connections("connect_exchange"),
            "quiet",
            Traffic("connections", ("thousands",), (_EXCHANGE,)),
        ),
        _generated(
            replace(_round_trip("latency_loaded"), base=2000),
            "unconstrained",
            Traffic("pings", ("median",), beside_bulk=True),
        ),
        Workload(
            "heartbeat",
            (_cost("heartbeat", "late ms/s", base=50),),
            ("quiet",),
            traffic=Traffic("pings", ("late",)),
            is_optional=True,
            manner="at_once",
            has_directions=False,
        ),
        Workload(
            "idle_cpu",
            (
                _cost("idle_cpu", "% of a core", base=50),
                _cost("idle_memory", "MB", base=20),
                _cost("idle_packets", "packets/s", base=1000),
            ),
            ("quiet",),
            manner="at_once",
            has_directions=False,
        ),
        *_OF_APPLICATIONS,
        replace(
            _gross(
                Traffic("pings", ("wait", "misses"), per_turn=1, pause=2.1),
                _wait("occasional_packet", base=2),
                _cost("occasional_upcalls", "upcalls", base=1),
            ),
            manner="at_once",
            has_directions=False,
            turns=1,
        ),
        _gross(
            Traffic(
                "held",
                ("thousands", "lost"),
                (_EXCHANGE, ("hangs_up", 1), ("flows", 3000)),
                per_turn=1,
            ),
            Metric("tcp_many", "kexchanges/s", "exchanges/Minstr"),
            _share("tcp_many_lost"),
        ),
        Workload(
            "tcp_sustained",
            (_rate("tcp_sustained"),),
            ("unconstrained",),
            # Its end, which is judged apart, comes after the first gigabyte.
            traffic=replace(_BULK, amount=1_300_000_000),
            is_optional=True,
            manner="sustained",
        ),
        Workload(
            "connect_sustained",
            (_connections("connect_sustained"), _cost("connect_faults", "in 10,000", base=20)),
            ("unconstrained",),
            traffic=Traffic(
                "connections",
                ("thousands", "faults"),
                (_EXCHANGE, ("hangs_up", 1), ("workers", 4)),
                # Each way. Past 14,000 to one address, Linux searches long for each free port.
                amount=10_000,
            ),
            is_optional=True,
            manner="sustained",
        ),
        _idle("idle_tcp"),
        _idle("idle_udp", udp=1),
        _idle("idle_multicast", udp=1, multicast=1),
        Workload(
            "port_up",
            (Metric("port_up", "ms", "Minstr", higher_is_better=False),),
            has_directions=False,
            is_special=True,
        ),
    )
}
SOAK_WORKLOADS = ("tcp", "udp", "latency", "connect")
DAEMON_MEMORY = _cost("daemon_memory", "MB", base=20)
"""A soak's own metric."""
METRICS = metrics_of(WORKLOADS.values())
_WITH_PEAKS = [each for each in WORKLOADS.values() if "peak" in each.forms and not each.is_special]
METRIC_CHOICES = tuple(each.name for each in _WITH_PEAKS if each.can_be_chosen)
"""What --metrics chooses from in any run."""
GATE_WORKLOADS = tuple(each.name for each in _WITH_PEAKS if each.in_gate)
"""What --against judges with either source of traffic."""
