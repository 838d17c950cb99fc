"""The connection to the agent on one target, and the sandboxes that it keeps there."""

import random
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Generic, cast

from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.ownership import giving_what_is_new, make_folder
from fabricbench.model.messages import (
    Answer,
    BuildFabric,
    FabricRequest,
    KillSandboxes,
    TargetRequest,
)
from fabricbench.model.recipe import Preparer, Recipe
from fabricbench.model.target import Target
from fabricbench.target.channel import Channel
from fabricbench.target.facts import facts_of
from fabricbench.target.guest.machine import Guest
from fabricbench.target.transport import (
    AGENT,
    EXISTING_NETWORKS_AGENT,
    LocalTransport,
    Transport,
    namespace_command,
)
from fabricbench.topology import Topology

# The agent keeps its own deadlines and gives better messages. Ours is for a target that hangs.
_TIMEOUTS_PER_REQUEST = 5
# KVM inside a VM, as on a cloud's runners, can boot more slowly than emulation does.
_SECONDS_TO_BOOT = 180


@dataclass(frozen=True)
class Pending(Generic[Answer]):
    channel: Channel
    serial: int
    seconds: float
    about: str = ""

    def result(self) -> Answer:
        try:
            return cast(Answer, self.channel.receive(self.serial, self.seconds))
        except FabricbenchError as error:
            if isinstance(error, DeadTraffic | FabricError):
                error = type(error)(f"{self.about}{error}")
            raise error from None


def gather(requests: Iterable[Pending[Answer]]) -> list[Answer]:
    """Wait for all of the requests, which run at once, and raise the first one's error."""
    results, errors = [], []
    for request in list(requests):
        try:
            results.append(request.result())
        except FabricbenchError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


class AgentConnection:
    """Starts the agent on first use, and again after it was lost, so that a run goes on."""

    def __init__(
        self,
        name: str,
        target: Target,
        logs: Path,
        recipe_for: Callable[[Topology], Recipe],
        reuses: bool = False,
    ) -> None:
        self.name = name
        self.label = ""
        """What messages call it beside another: new, old, or a candidate's name."""
        self.target = target
        self.environment: dict[str, str] = facts_of(target)
        self.environment |= {f"{product} commit": each for product, each in target.commits}
        self.tune_errors: dict[str, str] = {}
        """What the tune script first wrote to its standard error, by namespace."""
        self._log = logs / f"{name}.log"
        self._channel: Channel | None = None
        self._recipe_for = recipe_for
        self._preparers: dict[type[Preparer], Preparer] = {}
        self._numbers = count()
        self._reuses = reuses
        self._parked: dict[int, Hashable] = {}
        """Sandboxes whose fabric is gone, and the residents that wait there for another."""

    def naming(self, what: str) -> str:
        return f"{what} ({self.label})" if self.label else what

    @property
    def is_running(self) -> bool:
        return bool(self._channel and not self._channel.closed_because)

    def start(self) -> Channel:
        """Returns at once, so that several targets can start side by side."""
        if not (self._channel and self.is_running):
            self._parked = {}
            make_folder(self._log.parent)
            with giving_what_is_new(self._log):
                self._log.touch()
            booting = _SECONDS_TO_BOOT if self.target.kernel else 0
            self._channel = Channel(self._transport(), self.naming("the target"), booting)
        return self._channel

    def stop(self) -> None:
        if self._channel:
            self._channel.close()

    def close(self) -> None:
        self.stop()
        for preparer in self._preparers.values():
            preparer.close()

    def send(self, request: TargetRequest[Answer]) -> Pending[Answer]:
        channel = self.start()
        return Pending(channel, channel.send(None, request), self._deadline(0))

    def send_to(
        self, sandbox: int, request: FabricRequest[Answer], extra_seconds: float
    ) -> Pending[Answer]:
        channel = self.start()
        return Pending(channel, channel.send(sandbox, request), self._deadline(extra_seconds))

    def prepare(self, topology: Topology) -> BuildFabric:
        """Do what a build needs outside the sandbox, and return the request for the rest."""
        recipe, prepared = self._recipe_for(topology), []
        for kind in recipe.preparers:
            if kind not in self._preparers:
                self._preparers[kind] = kind(self.target)
            prepared.append(self._preparers[kind].prepare(topology))
        return BuildFabric(
            topology, self.target, recipe.drivers, recipe.workloads, recipe.probes, tuple(prepared)
        )

    def sandbox_for(self, topology: Topology) -> tuple[int, bool]:
        """Its number, and whether it is yet to be opened."""
        if topology.residents and self.is_running:
            # Another experiment's are of no more use, and hold much memory.
            if unfit := [n for n, each in self._parked.items() if each != topology.residents]:
                self._parked = {n: each for n, each in self._parked.items() if n not in unfit}
                self.send(KillSandboxes(unfit)).result()
            if self._parked:
                del self._parked[number := random.choice(list(self._parked))]
                return number, False
        return next(self._numbers), True

    def keeps_residents_of(self, topology: Topology) -> bool:
        """Say whether this fabric's container engine or VMs are kept for its next build."""
        leaves_rules = bool(topology.rulesets) and topology.keeps_host_namespace
        return self._reuses and bool(topology.residents) and not leaves_rules

    def can_park(self, topology: Topology) -> bool:
        return self.is_running and self.keeps_residents_of(topology)

    def park(self, sandbox: int, topology: Topology) -> None:
        self._parked[sandbox] = topology.residents

    def note(self, text: str) -> None:
        with self._log.open("a") as log:
            print(text, file=log)

    def _deadline(self, extra_seconds: float) -> float:
        return _TIMEOUTS_PER_REQUEST * self.target.timeout + extra_seconds

    def _transport(self) -> Transport:
        if self.target.existing:
            return LocalTransport(self._log, EXISTING_NETWORKS_AGENT)
        if not self.target.kernel:
            return LocalTransport(self._log, [*namespace_command(), *AGENT])
        counting = self.target.clock == "instructions"
        guest = Guest(self.target.kernel, AGENT, instructions=counting, console_log=self._log)
        self.environment |= {"accelerator": guest.accelerator, "cpu model": guest.cpu_model}
        return guest
