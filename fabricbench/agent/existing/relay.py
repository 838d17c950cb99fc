"""The generator's relay at one end, and the generators that it runs there."""

import ipaddress
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NoReturn

from fabricbench.agent.existing.login import log_in
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, Task
from fabricbench.errors import FabricError
from fabricbench.model.existing import End

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 3


def _out_of_sight(*_: Any, **__: Any) -> NoReturn:
    raise FabricError("only the generator runs at an end of --between")


class Relay(Place):
    read = proc_net = mtu = sysctl = set_sysctl = _out_of_sight

    def __init__(self, end: End) -> None:
        self.name = str(end)
        self.is_lost = False
        self._login = log_in(end)
        self._running: dict[int, _Generator] = {}
        self._sending = threading.Lock()
        self._read_description()
        threading.Thread(target=self._show_life, daemon=True).start()

    def describe(self) -> None:
        """Its addresses and kernel as they are now."""
        self.send("describe")
        self._read_description()

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        if not commanded:
            _out_of_sight()
        slot = next(each for each in count() if each not in self._running)
        self._running[slot] = _Generator(self, slot)
        self.send(" ".join(map(str, ("start", slot, *argv[1:]))))
        return self._running[slot]

    def listens_on(self, port: int) -> bool:
        """A generator says so, if it finds its port taken."""
        return False

    def send(self, line: str) -> None:
        with self._sending:
            self._login.send(f"{line}\n".encode())

    def wait_for(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if (line := self._line(deadline)) is None:
                return False
            kind, slot, rest = [*line.split(" ", 2), "", ""][:3]
            if kind == "says":
                self._running[int(slot)].replies.append(rest)
            elif kind == "ended":
                status, _, complaint = rest.partition(" ")
                self._running.pop(int(slot)).ending = int(status), complaint
        return True

    def _line(self, deadline: float) -> str | None:
        try:
            return self._login.line(deadline)
        except FabricError:
            self.is_lost = True
            raise

    def _read_description(self) -> None:
        self.is_lost = True  # until it has answered
        rows = [each.split() for each in takewhile("ready".__ne__, self._login.lines())]
        self.is_lost = False
        self.facts = {row[0]: row[1] for row in rows if row[0] in ("kernel", "cores")}
        self.interfaces = {
            row[1]: row[2] for row in rows if row[0] == "address" and _is_far(row[1])
        }
        """By address."""

    def _show_life(self) -> None:
        while not self.is_lost:
            self.send("")
            time.sleep(_SECONDS_BETWEEN_SIGNS_OF_LIFE)


def _is_far(address: str) -> bool:
    own = ipaddress.ip_address(address)
    return not (own.is_loopback or (own.version == 6 and own.is_link_local))


@dataclass(frozen=True)
class _Unseen(Task):
    """This machine's scheduler does not know it."""

    def threads(self) -> list[int]:
        return []

    def cpu_seconds(self) -> float:
        return 0


class _Generator(Program):
    proc = _out_of_sight

    def __init__(self, relay: Relay, slot: int) -> None:
        self.name = f"the generator at {relay.name}"
        self.task = _Unseen(0)
        self.replies: deque[str] = deque()
        self.ending: tuple[int, str] | None = None
        self._relay, self._slot = relay, slot

    @property
    def output(self) -> str:
        return self.ending[1] if self.ending else ""

    @property
    def status(self) -> int | None:
        self.ended_within(0)
        return self.ending[0] if self.ending else None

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
