"""The generator's relay at one end, and the generators that it runs there."""

import ipaddress
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from fabricbench.agent.existing.login import log_in
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, Task
from fabricbench.errors import FabricError
from fabricbench.model.existing import End

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 3


def _unavailable(*_: Any, **__: Any) -> NoReturn:
    """Stand in for each method that would need more than the generator at an end."""
    raise FabricError("only the generator runs at an end of --between")


class Relay(Place):
    """An end of --between, at which a relay starts generators and passes their lines on.

    Each generator has a numbered slot. The relay reports `says SLOT LINE` for its output, and
    `ended SLOT STATUS COMPLAINT` when it exits.
    """

    read = proc_net = mtu = sysctl = set_sysctl = _unavailable

    def __init__(self, end: End) -> None:
        self.name = str(end)
        self.is_lost = False
        self.facts: dict[str, str] = {}
        """The end's kernel release and number of cores."""
        self.interfaces: dict[str, str] = {}
        """The interface that has each of the end's usable addresses."""
        self._login = log_in(end)
        self._running: dict[int, _Generator] = {}
        self._sending = threading.Lock()
        self._read_description()
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def describe(self) -> None:
        """Read the end's addresses and kernel again."""
        self.send("describe")
        self._read_description()

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        """Start a generator with the arguments after `argv[0]`. No other program can run here."""
        if not commanded:
            _unavailable()
        slot = next(number for number in count() if number not in self._running)
        self._running[slot] = _Generator(self, slot)
        self.send(" ".join(map(str, ("start", slot, *argv[1:]))))
        return self._running[slot]

    def listens_on(self, port: int) -> bool:
        """Always say no, since a generator reports it if it finds its port taken."""
        return False

    def send(self, line: str) -> None:
        with self._sending:
            self._login.send(f"{line}\n".encode())

    def wait_for(self, condition: Callable[[], object], seconds: float) -> bool:
        """Hand the relay's reports to their generators until `condition` holds or time is up."""
        deadline = time.monotonic() + seconds
        while not condition():
            line = self._next_line(deadline)
            if line is None:
                return False
            kind, _, after_kind = line.partition(" ")
            slot, _, text = after_kind.partition(" ")
            if kind == "says":
                self._running[int(slot)].replies.append(text)
            elif kind == "ended":
                status, _, complaint = text.partition(" ")
                self._running.pop(int(slot)).ending = _Ending(int(status), complaint)
        return True

    def _next_line(self, deadline: float) -> str | None:
        try:
            return self._login.line(deadline)
        except FabricError:
            self.is_lost = True
            raise

    def _read_description(self) -> None:
        """Read the lines in which the relay describes its end, up to the line `ready`."""
        self.is_lost = True  # This stays set if the relay does not answer.
        facts, interfaces = {}, {}
        for line in self._login.lines():
            if line == "ready":
                break
            words = line.split()
            if words[0] in ("kernel", "cores"):
                facts[words[0]] = words[1]
            elif words[0] == "address" and _is_reachable_from_afar(words[1]):
                interfaces[words[1]] = words[2]
        self.is_lost = False
        self.facts = facts
        self.interfaces = interfaces

    def _keep_alive(self) -> None:
        """Send an empty line every few seconds. The relay takes silence for a lost connection."""
        while not self.is_lost:
            self.send("")
            time.sleep(_SECONDS_BETWEEN_SIGNS_OF_LIFE)


def _is_reachable_from_afar(text: str) -> bool:
    address = ipaddress.ip_address(text)
    is_ipv6_link_local = address.version == 6 and address.is_link_local
    return not address.is_loopback and not is_ipv6_link_local


@dataclass(frozen=True)
class _RemoteTask(Task):
    """A process that this machine's scheduler does not know, so it has no threads or CPU time."""

    def threads(self) -> list[int]:
        return []

    def cpu_seconds(self) -> float:
        return 0


class _Ending(NamedTuple):
    """How a generator ended."""

    status: int
    complaint: str


class _Generator(Program):
    """A generator that runs in one slot of a relay."""

    proc = _unavailable

    def __init__(self, relay: Relay, slot: int) -> None:
        self.name = f"the generator at {relay.name}"
        self.task = _RemoteTask(0)
        self.replies: deque[str] = deque()
        self.ending: _Ending | None = None
        self._relay = relay
        self._slot = slot

    @property
    def output(self) -> str:
        return self.ending.complaint if self.ending else ""

    @property
    def status(self) -> int | None:
        self.ended_within(0)  # This reads the reports that have come meanwhile.
        return self.ending.status if self.ending else None

    def signal(self, number: signal.Signals) -> None:
        assert number == signal.SIGKILL
        if not self.ending:
            self._relay.send(f"kill {self._slot}")

    def ended_within(self, seconds: float) -> bool:
        return self._relay.wait_for(lambda: self.ending, seconds)

    def tell(self, command: str) -> None:
        if not self.ending:
            self._relay.send(f"tell {self._slot} {command}")

    def ask(self, command: str | None, seconds: float) -> str | None:
        if command:
            self.tell(command)
        self._relay.wait_for(lambda: self.replies or self.ending, seconds)
        return self.replies.popleft() if self.replies else None
