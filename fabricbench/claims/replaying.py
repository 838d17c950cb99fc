"""The twin of the host of --replay, along a path that its rules permit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fabricbench.claims.bench import Bench
from fabricbench.errors import BadDeclaration, DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.model.captured import Replay
from fabricbench.model.messages import CheckTraffic
from fabricbench.model.notes import InferredForTwin, NotReproduced, ReplayedPath
from fabricbench.replay import northbound
from fabricbench.replay.listings import ROOT
from fabricbench.replay.search import Search
from fabricbench.replay.tracing import Tracer
from fabricbench.replay.twin import Twin
from fabricbench.sampling.proof import failed_ports, prove_path
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build, build_all, kill, reap
from fabricbench.topology import HOST, Topology

_MOST_PATHS_TRIED = 3
_SECONDS_FOR_A_DUMP = 300


def twin_of_host(bench: Bench) -> Topology:
    """Return the twin of the host of --replay.

    Its path is sought once in a run, on the old side: a change must not choose its own path.
    """
    run = bench.run
    if not run.plan.replay:
        raise BadDeclaration("twin_of_host needs --replay: mark its test with pytest.mark.replay")
    if not run.twin:
        try:
            run.twin = _find_twin(run, run.plan.replay)
        except FabricbenchError as error:
            run.twin = error
    if isinstance(run.twin, FabricbenchError):
        raise run.twin
    return run.twin


def _find_twin(run: Run, replay: Replay) -> Topology:
    """Trace packets through one build of the twin, and then try the best paths with traffic."""
    host = replay.host
    connection = run.old or run.new
    # The userspace datapath of OVS 3.1 cannot tunnel an offloaded segment.
    new_twin = partial(Twin, host, offloads=connection.target.datapath == "kernel")
    twin = new_twin()
    if twin.left_to_ovn:
        host.leave_out("tunnels and patches that OVN makes anew", *twin.left_to_ovn)
    if host.northbound:
        schemas = {find_ovn(target.ovn).schemas["nb"] for target in run.plan.targets}
        northbound.note_what_is_left_out(host, schemas)

    search = Search(replay, run.plan.target.ports, run.plan.target.udp_ports)
    try:
        with _built(Side(connection, twin.for_tracing(search.candidates))) as build:
            failed = failed_ports(build)
            unusable = [interface for interface, name in twin.devices.items() if name in failed]
            for interface in unusable:
                kind = interface.type or "system"
                host.leave_out(f"{kind} ports, which this switch cannot add", interface.name)
            run_on_host = partial(build.run, HOST, seconds=_SECONDS_FOR_A_DUMP)
            paths = search.choices(Tracer(host, twin.devices, run_on_host))
    finally:
        _note_differences(run, replay)  # they may be why no path is found

    # A trace knows nothing of NAT, or of what the far end makes of a packet.
    errors = []
    for path in paths[:_MOST_PATHS_TRIED]:
        side = Side(connection, new_twin(without=unusable).for_traffic(path))
        try:
            with _built(side) as build:
                build.send(CheckTraffic()).result()
                prove_path(run, side, build)
        except (DeadTraffic, FabricError) as error:
            errors.append(f"the path {path}, does not work: {error}")
        else:
            run.results.add_note(ReplayedPath(replay.name, str(path)))
            return side.topology
    raise FabricError(errors[0])


def _note_differences(run: Run, replay: Replay) -> None:
    """Note what the host has and its twin lacks, and what the twin had to infer."""
    host = replay.host
    settings = set()
    for key in host.withheld:
        # Of all that programs keep in external_ids, only ovn-controller's options are settings.
        is_ovn_option = key.table == ROOT and key.name.startswith("ovn-")
        if key.column != "external_ids" or is_ovn_option:
            settings.add(str(key))
    left_out = dict(host.left_out)
    if settings:
        left_out["settings"] = sorted(settings)
    run.results.add_note(NotReproduced(replay.name, left_out))
    if host.inferred:
        run.results.add_note(InferredForTwin(replay.name, dict(host.inferred)))


@contextmanager
def _built(side: Side) -> Iterator[Build]:
    """Build a side once, and tear it down afterwards."""
    build = side.new_build()
    try:
        build_all([build])
        yield build
    finally:
        kill([build])
        reap([side.connection])
