"""The twin of the host of --replay, along a path that its rules permit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fabricbench.claims.bench import Bench
from fabricbench.errors import BadDeclaration, DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.model.captured import Replay
from fabricbench.model.messages import CheckTraffic
from fabricbench.replay import northbound
from fabricbench.replay.search import Search
from fabricbench.replay.tracing import Tracer
from fabricbench.replay.twin import Twin
from fabricbench.report.wording import some
from fabricbench.sampling.proof import prove_path
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build, build_all, kill, reap
from fabricbench.topology import HOST, Topology

_MOST_TRIED = 3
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
    lacking = (
        f"{what} ({some(where, 6)})" if where else what for what, where in host.left_out.items()
    )
    run.results.note(f"Not reproduced of {replay.name}: {'; '.join(lacking) or 'nothing'}.")
    search = Search(replay, run.plan.target.ports)
    with _built(Side(connection, twin.for_tracing(search.stations))) as build:
        command = partial(build.run, HOST, seconds=_SECONDS_FOR_A_DUMP)
        choices = search.choices(Tracer(host, twin.devices, command))
    errors = []
    # A trace knows nothing of NAT, or of what the far end makes of a packet.
    for choice in choices[:_MOST_TRIED]:
        side = Side(connection, new_twin().for_traffic(choice))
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


@contextmanager
def _built(side: Side) -> Iterator[Build]:
    build = side.new_build()
    try:
        build_all([build])
        yield build
    finally:
        kill([build])
        reap([side.connection])
