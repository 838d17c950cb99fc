"""Shorthand for declarations: metrics in the usual units, and the usual kinds of workload.

A metric's tolerance is None where the key `default` of the limits file should hold.
"""

from fabricbench.model.workloads import Form, Group, Manner, Metric, Traffic, Workload


def bit_rate(name: str, description: str, tolerance: float | None = None) -> Metric:
    """Declare a throughput in Gbit/s."""
    return Metric(
        name,
        "Gbit/s",
        "bit/instr",
        description=description,
        group="Throughput",
        tolerance=tolerance,
    )


def packet_rate(
    name: str, description: str, tolerance: float | None = None, group: Group = "Throughput"
) -> Metric:
    """Declare a rate in thousands of packets a second."""
    return Metric(
        name, "kpps", "packets/Minstr", description=description, group=group, tolerance=tolerance
    )


def connection_rate(name: str, description: str, tolerance: float | None = None) -> Metric:
    """Declare a rate in thousands of connections a second."""
    return Metric(
        name,
        "kconn/s",
        "conn/Minstr",
        description=description,
        group="Connections",
        tolerance=tolerance,
    )


def round_trip(
    name: str,
    description: str,
    tolerance: float | None = None,
    base: float = 0,
    is_tail: bool = False,
) -> Metric:
    """Declare a round trip in µs."""
    return Metric(
        name,
        "µs",
        "kinstr",
        higher_is_better=False,
        base=base,
        is_tail=is_tail,
        description=description,
        group="Latency",
        tolerance=tolerance,
    )


def wait(
    name: str, description: str, tolerance: float, base: float, group: Group = "Latency"
) -> Metric:
    """Declare a waiting time in ms. The tolerance applies to that time plus `base`."""
    return Metric(
        name,
        "ms",
        "Minstr",
        higher_is_better=False,
        base=base,
        description=description,
        group=group,
        tolerance=tolerance,
    )


def cost(
    name: str, description: str, unit: str, tolerance: float, base: float, group: Group
) -> Metric:
    """Declare a figure of which less is better. The tolerance applies to it plus `base`."""
    return Metric(
        name,
        unit,
        unit,
        higher_is_better=False,
        base=base,
        description=description,
        group=group,
        tolerance=tolerance,
    )


def fault_share(name: str, description: str, group: Group = "Delivery") -> Metric:
    """Declare the number of faulty items in 10,000. A healthy fabric has none."""
    # With this base and tolerance, one more fault in 1,000 items is the limit.
    return cost(name, description, "in 10,000", tolerance=0.5, base=10, group=group)


def coarse_workload(
    metric: Metric,
    traffic: Traffic,
    probe: type,
    order: int,
    form: Form = "quiet",
    repeats_on_ipv6: bool = False,
) -> Workload:
    """Declare a variant of a main workload, with one metric and a wider tolerance.

    A healthy fabric may not carry it.
    """
    return Workload(
        metric.name,
        (metric,),
        (form,),
        probe=probe,
        traffic=traffic,
        order=order,
        repeats_on_ipv6=repeats_on_ipv6,
        is_optional=True,
        is_coarse=True,
    )


def application_workload(
    metrics: tuple[Metric, ...],
    traffic: Traffic,
    probe: type,
    order: int,
    manner: Manner = "in_turns",
    turns: int = 2,
    has_directions: bool = True,
    repeats_on_ipv6: bool = False,
) -> Workload:
    """Declare traffic such as applications send, which fails badly or not at all.

    The workload is named after its first metric. Every fabric must carry it if it is TCP.
    """
    return Workload(
        metrics[0].name,
        metrics,
        ("quiet",),
        probe=probe,
        traffic=traffic,
        order=order,
        manner=manner,
        turns=turns,
        has_directions=has_directions,
        repeats_on_ipv6=repeats_on_ipv6,
        is_optional=traffic.is_udp or "sctp" in dict(traffic.options),
        is_coarse=True,
        is_gross=True,
    )
