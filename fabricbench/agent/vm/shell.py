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

# Each reply ends with this byte, and then the script's exit status in three characters.
_END = b"\x1e"
_PRINT_END_AND_STATUS = "printf '\\036%3d' $?"
_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.04  # Each question takes time from the VM's one CPU.
_KILLED_BY_SIGNAL = 128  # A shell reports such a death as this plus the signal's number.


class VmShell(Place):
    """A VM as a place for programs, which are started and watched through its one shell."""

    def __init__(self, name: str, port: Path, qemu: Task, report: Callable[[str], str]) -> None:
        """Connect to the shell's socket. `report` adds the VM's console to an error's symptom."""
        self.name = name
        self.qemu = qemu
        self._report = report
        self._port = socket.socket(socket.AF_UNIX)
        self._port.connect(str(port))
        self._numbers = count()
        self._programs: list[_VmProgram] = []

    def ask(self, script: str, seconds: float = _TIMEOUT_SECONDS) -> str:
        """Run a script and return what it prints, or raise if it fails.

        A VM that is still booting runs the script once it is up.
        """
        reply = bytearray()
        try:
            self._port.settimeout(seconds)
            self._port.sendall(f"{script}\n{_PRINT_END_AND_STATUS}\n".encode())
            while reply[-4:-3] != _END:
                received = self._port.recv(1 << 16)
                if not received:
                    raise ConnectionError
                reply += received
        except TimeoutError:
            raise FabricError(self._report(f"did not answer within {seconds:g} s")) from None
        except ConnectionError:
            raise FabricError(self._report("died")) from None
        text = reply[:-4].decode(errors="replace")
        status = int(reply[-3:])
        if status:
            raise FabricError(f"VM {self.name}: `{script}` failed: {text.strip()}")
        return text

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        log = SCRATCH / f"output-{next(self._numbers)}"
        if commanded:  # A FIFO that is opened both ways never blocks, and never ends.
            prepare = f": >{log}; mkfifo {log}.in {log}.out"
            streams = f"<>{log}.in 1<>{log}.out 2>{log}"
        else:
            prepare = f": >{log}"
            streams = f"</dev/null >{log} 2>&1"
        start = f"{shlex.join(map(str, argv))} {streams} & echo $!"
        # The shell runs at a high priority, which the program must not inherit.
        pid = int(self.ask(f"{prepare}; {start}; renice 0 -p $! 2>&- || :"))
        program = _VmProgram(self, Path(argv[0]).name, pid, log)
        self._programs.append(program)
        return program

    def end_programs(self) -> None:
        """Kill every program that was started here, and delete their files."""
        running = [program for program in self._programs if program.may_be_running]
        self._programs = []
        for program in running:
            program.kill()
        self.ask(f"rm -f {SCRATCH}/*")

    def read(self, path: Path) -> str:
        return self.ask(shlex.join(["cat", str(path)]))

    def proc_net(self, name: str) -> str:
        return self.read(Path("/proc/net", name))

    def listens_on(self, port: int) -> bool:
        for line in self.proc_net("tcp").splitlines():
            _, local_address, _, state, *_ = line.split()
            if state == TCP_LISTENING and local_address.endswith(f":{port:04X}"):
                return True
        return False

    def sysctl(self, key: str) -> str | None:
        path = shlex.quote(f"/proc/sys/net/{key}")
        return self.ask(f"[ ! -e {path} ] || cat {path}").strip() or None

    def set_sysctl(self, key: str, value: str) -> None:
        path = shlex.quote(f"/proc/sys/net/{key}")
        self.ask(f"echo {shlex.quote(value)} >{path}")

    def mtu(self, interface: str) -> int:
        return int(self.read(Path("/sys/class/net", interface, "mtu")))


class _VmProgram(Program):
    """A background job of a VM's shell. Each question about it is a script for that shell."""

    def __init__(self, shell: VmShell, name: str, pid: int, log: Path) -> None:
        self.name = f"{name} in VM {shell.name}"
        self.task = shell.qemu
        self._shell = shell
        self._pid = pid
        self._log = log
        self._status: int | None = None

    @property
    def may_be_running(self) -> bool:
        """True unless the program is known to have ended. This does not ask the VM."""
        return self._status is None

    @property
    def output(self) -> str:
        return self._shell.read(self._log)

    @property
    def status(self) -> int | None:
        if self._status is None:
            # A process that has ended has no working folder, reaped or not.
            script = f"[ -e /proc/{self._pid}/cwd ] || {{ wait {self._pid} 2>/dev/null; echo $?; }}"
            words = self._shell.ask(script).split()
            if words:
                code = int(words[-1])
                signal_number = code - _KILLED_BY_SIGNAL
                self._status = -signal_number if 0 < signal_number <= signal.SIGRTMAX else code
        return self._status

    def proc(self, name: str) -> str:
        # Use only built-in commands: under emulation, starting `cat` takes many milliseconds.
        script = f'while read -r line; do echo "$line"; done </proc/{self._pid}/{name}'
        return self._shell.ask(script)

    def tell(self, command: str) -> None:
        self._shell.ask(self._script_to_tell(command))

    def ask(self, command: str | None, seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        listen = self._script_to_listen()
        first_script = f"{self._script_to_tell(command)}; {listen}" if command else listen
        reply = self._shell.ask(first_script)
        while not reply:
            if self.status is not None or time.monotonic() > deadline:
                return None
            reply = self._shell.ask(listen)
        return reply.removesuffix("\n")

    def _script_to_tell(self, command: str) -> str:
        return f"echo {shlex.quote(command)} 1<>{self._log}.in"

    def _script_to_listen(self) -> str:
        """Return a script that prints the program's next line, or nothing after a silent second."""
        # `read` loses what it has read when its time is up, so only the first byte has a deadline.
        read_rest = 'rest=; [ -z "$first" ] || IFS= read -r rest; echo "$first$rest"'
        return f"if read -r -t 1 -n 1 first; then {read_rest}; fi <>{self._log}.out"

    def signal(self, number: signal.Signals) -> None:
        if self._status is None:
            self._shell.ask(f"kill -{int(number)} {self._pid} 2>/dev/null || :")

    def ended_within(self, seconds: float) -> bool:
        start = time.monotonic()
        while self.status is None:
            waited = time.monotonic() - start
            if waited >= seconds:
                return False
            time.sleep(min(_POLL_SECONDS, 0.004 + waited / 4))
        return True
