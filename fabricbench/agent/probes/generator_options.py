"""The command line of our generator, for one load. generator/generator.h explains each option."""

import os
import secrets

from fabricbench.agent.probes import tcp_settings
from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import Load, Workload

_MOST_WORKERS = 8
_SOURCE_PORTS_OF_A_FLOW = 2000

Options = dict[str, object]


def options_of_both_ends(route: Route, load: Load, workload: Workload) -> list[str]:
    """Return the NAME=VALUE arguments that the sender and the receiver must agree on."""
    traffic = workload.traffic
    assert traffic
    options: Options = {
        "token": secrets.randbits(62),
        "timeout_ms": round(route.timeout * 1000),
        "connect_ms": round(route.patience * 1000),
        "workers": load.streams,
        **dict(traffic.options),
        **route.flow_options(load),
    }
    if traffic.flows > 1:
        # Any two turns must visit every flow. Where the slower turns do not count, each turn must.
        if route.environment.counts_slower_slices:
            options["least"] = traffic.flows // 2
        else:
            options["least"] = traffic.flows
    if route.permit and traffic.kind == "connections" and "same_ports" not in options:
        # The rules permit only a few destination ports, so Linux would now and then repeat a
        # connection that a tracker still knows. Only `tcp_reconnect` is meant to do that.
        ports = route.source_ports(traffic.amount + _SOURCE_PORTS_OF_A_FLOW)
        options |= {"first_port": ports[0], "last_port": ports[-1]}
    if traffic.on_every_core:
        cores = len(os.sched_getaffinity(0))
        options["workers"] = min(max(2, cores), _MOST_WORKERS)
    if traffic.kind == "bulk" and load.form == "quiet":
        _add_single_core_tcp(options, route, load, workload)
    return [f"{name}={value}" for name, value in options.items()]


def options_of_receiver(route: Route, load: Load, workload: Workload) -> list[str]:
    """Return the arguments that follow the shared ones, and override them, at the receiver."""
    if tcp_settings.writes_single_packets(route, load, workload):
        # Linux keeps a packet within half of the receiver's window.
        return [f"window={2 * tcp_settings.SINGLE_CORE_WINDOW_KIB * 1024}"]
    return []


def _add_single_core_tcp(options: Options, route: Route, load: Load, workload: Workload) -> None:
    options["window"] = tcp_settings.SINGLE_CORE_WINDOW_KIB * 1024
    options["congestion"] = tcp_settings.SINGLE_CORE_CONGESTION
    if route.environment.tcp_write_bytes:
        options.setdefault("size", route.environment.tcp_write_bytes)
        # With Nagle's algorithm, some flows send the tail of each write apart, a third slower.
        options["no_delay"] = 1
    elif tcp_settings.writes_single_packets(route, load, workload):
        options["size"] = tcp_settings.bytes_in_one_packet(route)
        options["no_delay"] = 1
