"""The programs of one script: its daemons and its tools, and what they cost."""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from fabricbench.agent.process import Process
from fabricbench.agent.program import Task, with_log
from fabricbench.agent.scripts.calls import Calls
from fabricbench.agent.scripts.daemon import Daemon
from fabricbench.agent.scripts.starving import scheduled, were_starved
from fabricbench.errors import Inconclusive
from fabricbench.host.ovn_installation import OvnInstallation, find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.messages import RunScript
from fabricbench.model.scripts import OVN_SCHEMAS, SWITCH, Answer, Breakdown, Cost, Signal, Start
from fabricbench.model.target import Target

_SHARE_OF_TIME_TO_SPIN = 0.5
_SECONDS_BETWEEN_LOOKS = 0.05
_LINES_OF_A_LOG = 3


class BrokeDown(Exception):
    """A program has died, spins or does not answer."""

    def __init__(self, symptom: str, process: Process | None, is_hang: bool = False) -> None:
        log = with_log("", process.output, _LINES_OF_A_LOG).strip() if process else ""
        self.breakdown = Breakdown(symptom, log, is_hang)


class Programs:
    """These programs run in the current folder and network namespace."""

    def __init__(self, target: Target, request: RunScript) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        self._request = request
        self._target = target
        self._start_of_script = time.monotonic()
        self._end_of_script = self._start_of_script + request.seconds
        self._agent_at_start = scheduled(threading.get_native_id())
        self._seconds_of_a_step = request.seconds / request.script.slow_by
        self._seconds_to_exit = target.timeout
        self._daemons: dict[str, Daemon] = {}
        self.calls = Calls(lambda path: self.require_progress(path.partition(".")[0]))
        ovs = find_ovs(target.ovs)
        self._paths = {SWITCH: ovs.switch, "ovsdb-server": ovs.server, "ovsdb-tool": ovs.tool}
        folders = ("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR", "OVN_RUNDIR", "OVN_SYSCONFDIR")
        self._environment = {"PATH": SEARCH_PATH, "OVS_PKGDATADIR": str(ovs.schema.parent)}
        self._environment |= ovs.environment | dict.fromkeys(folders, str(Path.cwd()))
        self.begin_step()

    def begin_step(self) -> None:
        """Give the next step its time, so that a hang does not cost all that a long script has."""
        self._start_of_step = time.monotonic()
        self._deadline = min(self._end_of_script, self._start_of_step + self._seconds_of_a_step)
        self._cpu_before_step = self._cpu_of_daemons()

    def cpu_of_step(self) -> dict[str, float]:
        """Return the seconds that each daemon has taken since `begin_step`."""
        now, before = self._cpu_of_daemons(), self._cpu_before_step
        return {name: seconds - before.get(name, 0) for name, seconds in now.items()}

    def start(self, step: Start) -> Answer:
        """Start a daemon, and wait until it answers. One that has the name already stays."""
        if step.name in self._daemons:
            return Answer(False, f"{step.name} is running")
        argv, environment = self._as_installed([*step.whole_argv, "-vsyslog:off"])
        preloaded, records_callers = self._request.preloaded, self._request.records_callers
        daemon = Daemon(step.name, argv, environment, preloaded, records_callers)
        self._daemons[step.name] = daemon
        while not self.control(step.name, ["version"]).is_accepted:
            if daemon.process.status == 1:  # it has refused its arguments or its file
                del self._daemons[step.name]
                return Answer(False, daemon.process.output)
            self.require_progress(step.name)
            time.sleep(0.002)
        return Answer(True)

    def control(self, name: str, words: Sequence[str]) -> Answer:
        """Do what `ovs-appctl -t NAME` does. After `exit`, wait until the daemon has gone."""
        path = f"{name}.ctl"
        if not Path(path).exists():
            path = f"{name}.{self._pid_of(name)}.ctl"
        if words[0] != "exit" or name not in self._daemons:
            return self.calls.control(path, words)
        self._note_cost(name)
        answer = self.calls.control(path, words)
        self._await_exit(name)
        return answer

    def run_tool(self, argv: Sequence[str], output_file: str = "") -> Answer:
        """Run a program to its end, or until it has detached."""
        with ExitStack() as stack:
            stdout = None
            if output_file:
                stdout = stack.enter_context(Path(output_file).open("w")).fileno()
            tool = Process(*self._as_installed(argv), stdout=stdout)
            stack.callback(tool.discard)
            while not tool.ended_within(_SECONDS_BETWEEN_LOOKS):
                self.require_progress(tool.name)
            self.costs[tool.name].cpu_seconds += tool.task.cpu_seconds()
            if tool.status and tool.status < 0:
                raise BrokeDown(f"{tool.name} {tool.how_it_ended()}", tool)
            return Answer(tool.status == 0, tool.output)

    def signal(self, step: Signal) -> Answer:
        pid = self._pid_of(step.name)
        if not pid:
            return Answer(False, f"{step.name} is not running")
        if step.signal == "KILL" and step.name in self._daemons:
            self._note_cost(step.name)
            self._retire(step.name)
        else:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.Signals[f"SIG{step.signal}"])
        return Answer(True)

    def require_alive(self) -> None:
        """Raise if a daemon has ended without being told to."""
        for name, daemon in self._daemons.items():
            if daemon.process.status is not None:
                raise BrokeDown(f"{name} {daemon.process.how_it_ended()}", daemon.process)

    def require_progress(self, awaited: str) -> None:
        """Raise if a daemon has died, or if the step's time is up while it waits for that."""
        self.require_alive()
        if time.monotonic() < self._deadline:
            return
        self._require_a_fair_share()
        seconds_waited = time.monotonic() - self._start_of_step
        for name, daemon in self._daemons.items():
            if self.cpu_of_step()[name] > _SHARE_OF_TIME_TO_SPIN * seconds_waited:
                raise BrokeDown(f"{name} spins", daemon.process, is_hang=True)
        daemon_awaited = self._daemons.get(awaited)
        process = daemon_awaited.process if daemon_awaited else None
        raise BrokeDown(f"{awaited} does not answer in time", process, is_hang=True)

    def _require_a_fair_share(self) -> None:
        """Refuse to take a lack of CPU for a hang, which would be cut out or would be red."""
        agent = scheduled(threading.get_native_id()).since(self._agent_at_start)
        daemons = (scheduled(daemon.process.pid) for daemon in self._daemons.values())
        if were_starved([agent, *daemons], time.monotonic() - self._start_of_script):
            raise Inconclusive(
                f"the script for {self._request.script.name} ran out of time while it queued for "
                "a core. Run the gate on a machine that is less busy"
            )

    def _cpu_of_daemons(self) -> dict[str, float]:
        """Return the seconds that each daemon has taken so far, in all of its runs."""
        seconds = {name: cost.cpu_seconds for name, cost in self.costs.items() if cost.most_heap}
        for name, daemon in self._daemons.items():
            seconds[name] = seconds.get(name, 0) + daemon.process.task.cpu_seconds()
        return seconds

    def await_rest_of_daemons_and_tools(self) -> None:
        """Wait until neither a daemon nor a detached tool has work left."""
        self._await_rest([file.stem for file in Path.cwd().glob("*.pid")])

    def _await_rest(self, names: Sequence[str]) -> None:
        tasks = {name: Task(pid) for name in names if (pid := self._pid_of(name))}
        while busy := [name for name, task in tasks.items() if "R" in task.states()]:
            self.require_progress(busy[0])
            time.sleep(0.001)

    def note_end_of_cycle(self) -> None:
        """Record each daemon's heap and descriptors, once all have come to rest."""
        self._await_rest(list(self._daemons))
        for name, daemon in self._daemons.items():
            self.costs[name].heap_after_cycles.append(daemon.metered().heap)
            self.costs[name].descriptors_after_cycles.append(daemon.count_descriptors())

    def thaw_all(self) -> None:
        for daemon in self._daemons.values():
            daemon.process.signal(signal.SIGCONT)

    def exit_all(self) -> None:
        """Have each daemon exit, the last one first, so that LeakSanitizer looks at its heap."""
        self.require_alive()
        self._deadline += self._seconds_to_exit
        for name in reversed(list(self._daemons)):
            self.control(name, ["exit"])

    def kill_all(self) -> None:
        """End the daemons that are left, and the tools that have detached."""
        self.calls.hang_up()
        for name in list(self._daemons):
            self._retire(name)
        for file in Path.cwd().glob("*.pid"):
            with suppress(ProcessLookupError):
                if pid := self._pid_of(file.stem):
                    os.kill(pid, signal.SIGKILL)

    def _await_exit(self, name: str) -> None:
        daemon = self._daemons[name]
        if not daemon.process.ended_within(self._seconds_to_exit):
            self._require_a_fair_share()
            raise BrokeDown(f"{name} does not exit", daemon.process, is_hang=True)
        if daemon.process.status:
            self.require_alive()
        self.costs[name].leaks += daemon.leaks()
        self._retire(name)

    def _note_cost(self, name: str) -> None:
        """Record what a daemon has cost before it exits, since the search for leaks takes more."""
        daemon, cost = self._daemons[name], self.costs[name]
        metered = daemon.metered()
        cost.most_heap = max(cost.most_heap, metered.most_heap)
        cost.bytes_sent += metered.sent
        cost.cpu_seconds += daemon.process.task.cpu_seconds()

    def _retire(self, name: str) -> None:
        self._daemons.pop(name).process.discard()
        for file in (f"{name}.pid", f"{name}.ctl"):
            Path(file).unlink(missing_ok=True)

    def _pid_of(self, name: str) -> int | None:
        """Return the id of a daemon, or of a detached tool that still runs."""
        if name in self._daemons:
            return self._daemons[name].process.pid
        with suppress(FileNotFoundError, ValueError):
            pid = int(Path(f"{name}.pid").read_text())
            return pid if Task(pid).is_alive() else None
        return None

    def _as_installed(self, argv: Sequence[str]) -> tuple[list[str | Path], dict[str, str]]:
        """Return a command with the paths of this side, and the environment that it needs."""
        program, *arguments = (self._with_paths(word) for word in argv)
        if not program.startswith("ovn-"):
            return [self._paths.get(program, program), *arguments], self._environment
        return [self._ovn.program(program), *arguments], self._environment | self._ovn.environment

    def _with_paths(self, word: str) -> str:
        if OVN_SCHEMAS not in word:
            return word
        return word.replace(OVN_SCHEMAS, str(self._ovn.schemas["nb"].parent))

    @cached_property
    def _ovn(self) -> OvnInstallation:
        return find_ovn(self._target.ovn)
