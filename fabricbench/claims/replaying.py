"""The twin of the host of --replay, along a path that its rules permit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from fabricbench.claims.bench import Bench
from fabricbench.errors import BadDeclaration, DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.model.captured import Replay
from fabricbench.model.messages import CheckTraffic
from fabricbench.replay import northbound
from fabricbench.replay.listings import ROOT
from fabricbench.replay.search import Search
from fabricbench.replay.tracing import Tracer
from fabricbench.replay.twin import Twin
from fabricbench.report.wording import some
from fabricbench.sampling.proof import failed_ports, prove_path
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build, build_all, kill, reap
from fabricbench.topology import HOST, Topology

_MOST_TRIED = 3
_MOST_PLACES = 6
_SECONDS_FOR_A_DUMP = 300


def twin_of_host(bench: Bench) -> Topology:
    """The path is sought once in a run, on the reference: a change must not choose its own."""
    run = bench.run
    if not run.plan.replay:
        raise BadDeclaration("twin_of_host needs --replay: mark its test with pytest.mark.replay")
    if not run.twin:
        try:
            run.twin = _twin(run, run.plan.replay)
        except FabricbenchError as error:
            run.twin = error
    if isinstance(run.twin, FabricbenchError):
        raise run.twin
    return run.twin


def _twin(run: Run, replay: Replay) -> Topology:
    host, connection = replay.host, run.reference or run.subject
    # The userspace datapath of OVS 3.1 cannot tunnel an offloaded segment.
    new_twin = partial(Twin, host, offloads=connection.target.datapath == "kernel")
    twin = new_twin()
    if twin.left_to_ovn:
        host.leave_out("tunnels and patches that OVN makes anew", *twin.left_to_ovn)
    if host.northbound:
        schemas = {find_ovn(each.ovn).schemas["nb"] for each in run.plan.targets}
        northbound.note_what_is_left_out(host, schemas)
    search = Search(replay, run.plan.target.ports)
    try:
        with _built(Side(connection, twin.for_tracing(search.stations))) as build:
            failed = failed_ports(build)
            unusable = [interface for interface, name in twin.devices.items() if name in failed]
            for interface in unusable:
                kind = interface.type or "system"
                host.leave_out(f"{kind} ports, which this switch cannot add", interface.name)
            command = partial(build.run, HOST, seconds=_SECONDS_FOR_A_DUMP)
            choices = search.choices(Tracer(host, twin.devices, command))
    finally:
        _note_differences(run, replay)  # they may be why no path is found
    errors = []
    # A trace knows nothing of NAT, or of what the far end makes of a packet.
    for choice in choices[:_MOST_TRIED]:
        side = Side(connection, new_twin(without=unusable).for_traffic(choice))
        try:
            with _built(side) as build:
                build.send(CheckTraffic()).result()
                prove_path(run, side, build)
        except (DeadTraffic, FabricError) as error:
            errors.append(f"the path {choice}, does not work: {error}")
        else:
            run.results.note(f"Path through {replay.name}: {choice}.")
            return side.topology
    raise FabricError(errors[0])


def _note_differences(run: Run, replay: Replay) -> None:
    host = replay.host
    # Of all that programs keep in external_ids, only ovn-controller's options are settings.
    settings = {
        str(key)
        for key in host.withheld
        if key.column != "external_ids" or (key.table == ROOT and key.name.startswith("ovn-"))
    }
    left_out = host.left_out | ({"settings": sorted(settings)} if settings else {})
    run.results.note(f"Not reproduced of {replay.name}: {_listed(left_out) or 'nothing'}.")
    if host.inferred:
        run.results.note(f"Inferred, since {replay.name} lacks it: {_listed(host.inferred)}.")


def _listed(places: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(
        f"{what} ({some(where, _MOST_PLACES)})" if where else what for what, where in places.items()
    )


@contextmanager
def _built(side: Side) -> Iterator[Build]:
    build = side.new_build()
    try:
        build_all([build])
        yield build
    finally:
        kill([build])
        reap([side.connection])
