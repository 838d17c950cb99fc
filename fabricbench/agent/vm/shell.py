"""The shell inside a VM, on a serial port, and the programs that it runs."""

import shlex
import signal
import socket
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from fabricbench.agent.place import TCP_LISTENING, Place
from fabricbench.agent.program import Program, Task
from fabricbench.errors import FabricError
from fabricbench.model.images import SCRATCH

_END = b"\x1e"
_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.04  # each question takes time from the VM's one CPU


class VmShell(Place):
    def __init__(self, name: str, port: Path, qemu: Task, report: Callable[[str], str]) -> None:
        self.name = name
        self.qemu = qemu
        self._report = report
        self._port = socket.socket(socket.AF_UNIX)
        self._port.connect(str(port))
        self._numbers = count()
        self._programs: list[_VmProgram] = []

    def ask(self, script: str, seconds: float = _TIMEOUT_SECONDS) -> str:
        """What `script` prints. The shell reads it once the VM has booted."""
        reply = bytearray()
        try:
            self._port.settimeout(seconds)
            self._port.sendall(f"{script}\nprintf '\\036%3d' $?\n".encode())
            while reply[-4:-3] != _END:
                reply += (received := self._port.recv(1 << 16))
                if not received:
                    raise ConnectionError
        except TimeoutError:
            raise FabricError(self._report(f"did not answer within {seconds:g} s")) from None
        except ConnectionError:
            raise FabricError(self._report("died")) from None
        text = reply[:-4].decode(errors="replace")
        if int(reply[-3:]):
            raise FabricError(f"VM {self.name}: `{script}` failed: {text.strip()}")
        return text

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        log = SCRATCH / f"output-{next(self._numbers)}"
        prepare, streams = f": >{log}", f"</dev/null >{log} 2>&1"
        if commanded:  # a FIFO that is opened both ways never blocks, and never ends
            prepare += f"; mkfifo {log}.in {log}.out"
            streams = f"<>{log}.in 1<>{log}.out 2>{log}"
        command = shlex.join(map(str, argv))
        pid = int(self.ask(f"{prepare}; {command} {streams} & echo $!; renice 0 -p $! 2>&- || :"))
        self._programs.append(_VmProgram(self, Path(argv[0]).name, pid, log))
        return self._programs[-1]

    def end_programs(self) -> None:
        running = [each for each in self._programs if each.may_be_running]
        self._programs = []
        for program in running:
            program.kill()
        self.ask(f"rm -f {SCRATCH}/*")

    def read(self, path: Path) -> str:
        return self.ask(shlex.join(["cat", str(path)]))

    def proc_net(self, name: str) -> str:
        return self.read(Path("/proc/net", name))

    def listens_on(self, port: int) -> bool:
        rows = [line.split() for line in self.proc_net("tcp").splitlines()]
        return any(row[3] == TCP_LISTENING and row[1].endswith(f":{port:04X}") for row in rows)

    def sysctl(self, key: str) -> str | None:
        path = shlex.quote(f"/proc/sys/net/{key}")
        return self.ask(f"[ ! -e {path} ] || cat {path}").strip() or None

    def set_sysctl(self, key: str, value: str) -> None:
        self.ask(f"echo {shlex.quote(value)} >{shlex.quote(f'/proc/sys/net/{key}')}")

    def mtu(self, interface: str) -> int:
        return int(self.read(Path("/sys/class/net", interface, "mtu")))


class _VmProgram(Program):
    def __init__(self, shell: VmShell, name: str, pid: int, log: Path) -> None:
        self.name = f"{name} in VM {shell.name}"
        self.task = shell.qemu
        self._shell = shell
        self._pid = pid
        self._log = log
        self._status: int | None = None

    @property
    def may_be_running(self) -> bool:
        return self._status is None

    @property
    def output(self) -> str:
        return self._shell.read(self._log)

    @property
    def status(self) -> int | None:
        if self._status is None:
            # A process that has ended has no working folder, reaped or not.
            ended = f"[ -e /proc/{self._pid}/cwd ] || {{ wait {self._pid} 2>/dev/null; echo $?; }}"
            if words := self._shell.ask(ended).split():
                code = int(words[-1])
                self._status = 128 - code if 128 < code <= 128 + signal.SIGRTMAX else code
        return self._status

    def proc(self, name: str) -> str:
        # By built-in commands: under emulation, starting `cat` takes many milliseconds.
        lines = f'while read -r line; do echo "$line"; done </proc/{self._pid}/{name}'
        return self._shell.ask(lines)

    def tell(self, command: str) -> None:
        self._shell.ask(self._telling(command))

    def _telling(self, command: str) -> str:
        return f"echo {shlex.quote(command)} 1<>{self._log}.in"

    def ask(self, command: str | None, seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        tell = f"{self._telling(command)}; " if command else ""
        # `read` loses what it has read when its time is up, so only the first byte has a deadline.
        rest = 'rest=; [ -z "$first" ] || IFS= read -r rest; echo "$first$rest"'
        listen = f"if read -r -t 1 -n 1 first; then {rest}; fi <>{self._log}.out"
        while not (reply := self._shell.ask(tell + listen)):
            if self.status is not None or time.monotonic() > deadline:
                return None
            tell = ""
        return reply.removesuffix("\n")

    def signal(self, number: signal.Signals) -> None:
        if self._status is None:
            self._shell.ask(f"kill -{int(number)} {self._pid} 2>/dev/null || :")

    def ended_within(self, seconds: float) -> bool:
        start = time.monotonic()
        while self.status is None and (waited := time.monotonic() - start) < seconds:
            time.sleep(min(_POLL_SECONDS, 0.004 + waited / 4))
        return self._status is not None
