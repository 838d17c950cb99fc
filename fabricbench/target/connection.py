"""The connection to the agent on one target, and the sandboxes that it keeps there."""

import random
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Generic, cast

from fabricbench.environments import environment_of
from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.ownership import giving_new_paths_to_user, make_folder
from fabricbench.model.messages import (
    Answer,
    BuildFabric,
    FabricRequest,
    KillSandboxes,
    TargetRequest,
)
from fabricbench.model.policies import SysctlLine
from fabricbench.model.recipe import Preparer, Recipe
from fabricbench.model.target import Target
from fabricbench.target.channel import Channel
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
    """A request that has been sent, and whose answer has not been read yet."""

    channel: Channel
    serial: int
    seconds: float
    """How long `result` waits for the answer."""
    error_prefix: str = ""
    """The words that tell which fabric an error is about."""

    def result(self) -> Answer:
        """Wait for the answer and return it, or raise the error that came in its place."""
        try:
            return cast(Answer, self.channel.receive(self.serial, self.seconds))
        except (DeadTraffic, FabricError) as error:
            raise type(error)(f"{self.error_prefix}{error}") from None
        except FabricbenchError as error:
            raise error from None


def gather(requests: Iterable[Pending[Answer]]) -> list[Answer]:
    """Wait for all of the requests, which run at once, and raise the first one's error."""
    sent = list(requests)  # A generator sends them here, before any is waited for.
    results, errors = [], []
    for request in sent:
        try:
            results.append(request.result())
        except FabricbenchError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


class AgentConnection:
    """The link to one target's agent.

    The agent is started on first use, and again after it was lost, so that a run can go on.

    A fabric's *residents* are what is slow to start in it: a container engine or VMs. If `reuses`
    is set, a sandbox that has any is *parked* when its fabric ends, and serves a later build.
    """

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
        """The target's name in messages if there are several: new, old, or a candidate's name."""
        self.target = target
        self.environment: dict[str, str] = environment_of(target).facts()
        """The facts and versions that the results record for this target."""
        for product, commit in target.commits:
            self.environment[f"{product} commit"] = commit
        self.tune_errors: dict[str, str] = {}
        """The first text that the tune script wrote to its standard error, by namespace."""
        self.settings_not_applied: list[SysctlLine] = []
        """The lines of --sysctl that would change the whole machine."""
        self._log = logs / f"{name}.log"
        self._channel: Channel | None = None
        self._recipe_for = recipe_for
        self._preparers: dict[type[Preparer], Preparer] = {}
        self._sandbox_numbers = count()
        self._reuses = reuses
        self._parked: dict[int, Hashable] = {}
        """The residents that wait in each parked sandbox, by its number."""

    def labelled(self, what: str) -> str:
        """Add the target's label to a name, if it has one: `one bridge (new)`."""
        return f"{what} ({self.label})" if self.label else what

    @property
    def is_running(self) -> bool:
        return bool(self._channel and not self._channel.closed_because)

    def start(self) -> Channel:
        """Start the agent unless it is running, and return the channel to it.

        This does not wait for the agent, so that several targets can start side by side.
        """
        if self._channel and self.is_running:
            return self._channel
        self._parked = {}
        make_folder(self._log.parent)
        with giving_new_paths_to_user(self._log):
            self._log.touch()
        boot_seconds = _SECONDS_TO_BOOT if self.target.kernel else 0
        self._channel = Channel(self._start_transport(), self.labelled("the target"), boot_seconds)
        return self._channel

    def stop(self) -> None:
        """End the agent and all its sandboxes. The next request starts a new one."""
        if self._channel:
            self._channel.close()

    def close(self) -> None:
        """End the agent, and release what the preparers have made for this target."""
        self.stop()
        for preparer in self._preparers.values():
            preparer.close()

    def send(self, request: TargetRequest[Answer]) -> Pending[Answer]:
        """Send a request to the agent's server, which is outside every sandbox."""
        channel = self.start()
        return Pending(channel, channel.send(None, request), self._deadline(0))

    def send_to(
        self, sandbox: int, request: FabricRequest[Answer], extra_seconds: float
    ) -> Pending[Answer]:
        """Send a request to the agent in one sandbox, with `extra_seconds` more to answer."""
        channel = self.start()
        return Pending(channel, channel.send(sandbox, request), self._deadline(extra_seconds))

    def prepare(self, topology: Topology) -> BuildFabric:
        """Do what a build needs outside the sandbox, and return the request for the rest."""
        recipe = self._recipe_for(topology)
        prepared = []
        for kind in recipe.preparers:
            if kind not in self._preparers:
                self._preparers[kind] = kind(self.target)
            prepared.append(self._preparers[kind].prepare(topology))
        return BuildFabric(
            topology, self.target, recipe.drivers, recipe.workloads, prepared=tuple(prepared)
        )

    def sandbox_for(self, topology: Topology) -> tuple[int, bool]:
        """Choose a sandbox for a build. Return its number, and whether it has yet to be opened."""
        if topology.residents and self.is_running:
            self._kill_parked_except(topology.residents)
            if self._parked:
                number = random.choice(list(self._parked))
                del self._parked[number]
                return number, False
        return next(self._sandbox_numbers), True

    def keeps_residents_of(self, topology: Topology) -> bool:
        """Say whether this fabric's container engine or VMs are kept for its next build."""
        leaves_rules = bool(topology.rulesets) and topology.keeps_host_namespace
        return self._reuses and bool(topology.residents) and not leaves_rules

    def can_park(self, topology: Topology) -> bool:
        """Say whether this fabric's sandbox can be kept now for a later build."""
        return self.is_running and self.keeps_residents_of(topology)

    def park(self, sandbox: int, topology: Topology) -> None:
        """Keep a sandbox whose fabric is dismantled, for a build with the same residents."""
        self._parked[sandbox] = topology.residents

    def note(self, text: str) -> None:
        """Add a line to the target's log."""
        with self._log.open("a") as log:
            print(text, file=log)

    def _kill_parked_except(self, wanted: Hashable) -> None:
        """Kill the parked sandboxes with other residents, which are of no use and hold memory."""
        useless = [number for number, residents in self._parked.items() if residents != wanted]
        for number in useless:
            del self._parked[number]
        if useless:
            self.send(KillSandboxes(useless)).result()

    def _deadline(self, extra_seconds: float) -> float:
        return _TIMEOUTS_PER_REQUEST * self.target.timeout + extra_seconds

    def _start_transport(self) -> Transport:
        """Start the agent where it belongs: outside any namespace, in new ones, or in a guest."""
        environment = environment_of(self.target)
        if not environment.builds_fabrics:
            return LocalTransport(self._log, EXISTING_NETWORKS_AGENT)
        if not self.target.kernel:
            return LocalTransport(self._log, [*namespace_command(), *AGENT])
        instructions = environment.counts_instructions
        guest = Guest(self.target.kernel, AGENT, instructions=instructions, console_log=self._log)
        self.environment |= {"accelerator": guest.accelerator, "cpu model": guest.cpu_model}
        return guest
