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


_BULK = Traffic("bulk", ("gigabits",))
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
        _generated(
            _rate("udp_fragments"), "quiet", _datagrams("gigabits", size=10_000, receipts=1)
        ),
        _generated(
            _connections("connect_exchange"),
            "quiet",
            Traffic("connections", ("thousands",), (("exchange", 1),)),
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
                (("exchange", 1), ("hangs_up", 1), ("workers", 4)),
                # Each way. Past 14,000 to one address, Linux searches long for each free port.
                amount=10_000,
            ),
            is_optional=True,
            manner="sustained",
        ),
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
