"""Take a script's steps, and write down what each of them gives."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, chdir, closing
from dataclasses import replace
from pathlib import Path

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.scripts.programs import BrokeDown, Programs
from fabricbench.errors import FabricError
from fabricbench.model.images import SCRATCH
from fabricbench.model.messages import RunScript
from fabricbench.model.scripts import (
    SWITCH,
    Answer,
    Command,
    Script,
    Signal,
    Start,
    Step,
    Transcript,
    in_batches,
    is_configuration,
    is_flow_mod,
)
from fabricbench.model.target import Target

_SECONDS_BETWEEN_TRIES = 0.005


def run_script(request: RunScript, target: Target) -> Transcript:
    """Run the script in a new folder and network namespace, and leave nothing of it."""
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH))))
        namespace = stack.enter_context(closing(NetworkNamespace.create("script")))
        stack.enter_context(namespace.entered())
        programs = Programs(target, request)
        stack.callback(programs.kill_all)
        return _Run(request.script, programs).transcript()


class _Run:
    def __init__(self, script: Script, programs: Programs) -> None:
        self._script = script
        self._programs = programs
        self._answers: list[Answer] = []
        self._position: int | None = None

    def transcript(self) -> Transcript:
        script, start = self._script, time.monotonic()
        breakdown = None
        try:
            self._open()
            self._take(script.steps, first_position=0)
            for _ in range(script.cycles if script.cycle else 0):
                self._take(script.cycle, first_position=len(script.steps))
                self._programs.note_end_of_cycle()
            self._programs.thaw_all()
            self._take(script.closing, first_position=len(script.work))
            self._position = None
            seconds = time.monotonic() - start
            self._programs.exit_all()
        except BrokeDown as error:
            breakdown, seconds = error.breakdown, time.monotonic() - start
        costs = dict(self._programs.costs)
        return Transcript(self._answers, costs, seconds, breakdown, self._position)

    def _open(self) -> None:
        for batch in in_batches(self._script.opening):
            self._programs.begin_step()
            for answer in self._answers_to(batch):
                if not answer.is_accepted:
                    raise FabricError(f"the daemons of {self._script.name} fail: {answer.text}")

    def _take(self, steps: Sequence[Step], first_position: int) -> None:
        """Take these steps. Their answers replace those of an earlier cycle."""
        self._position = first_position
        for batch in in_batches(steps):
            self._programs.begin_step()
            first, *others = self._answers_to(batch)
            answers = [replace(first, cpu_seconds=self._programs.cpu_of_step()), *others]
            self._answers[self._position : self._position + len(batch)] = answers
            self._position += len(batch)

    def _answers_to(self, batch: Sequence[Step]) -> list[Answer]:
        """Take a batch of steps at once. If it is refused, find out which steps are at fault."""
        answer = self._answer_to(batch)
        if not answer.is_accepted:
            self._programs.require_alive()
        if answer.is_accepted or len(batch) == 1:
            return [answer] * len(batch)
        half = len(batch) // 2
        return self._answers_to(batch[:half]) + self._answers_to(batch[half:])

    def _answer_to(self, batch: Sequence[Step]) -> Answer:
        step = batch[0]
        if not isinstance(step, Command):
            self._programs.calls.hang_up()
        if isinstance(step, Start):
            return self._programs.start(step)
        if isinstance(step, Signal):
            return self._programs.signal(step)
        calls = [argv for each in batch if isinstance(each, Command) for argv in each.expanded()]
        if is_configuration(step):
            words = [word for argv in calls for word in argv[1:]]
            return self._programs.run_tool(["ovs-vsctl", *words])
        if is_flow_mod(step):
            *tool, _, bridge, _ = step.argv
            Path("rules").write_text("".join(f"{argv[-1]}\n" for argv in calls))
            return self._programs.run_tool([*tool, "add-flows", bridge, "rules"])
        for argv in calls:
            answer = self._call(argv, step)
            while step.until and not re.search(step.until, answer.text, re.MULTILINE):
                time.sleep(_SECONDS_BETWEEN_TRIES)
                answer = self._call(argv, step)
            if not answer.is_accepted:
                break
        return answer

    def _call(self, argv: Sequence[str], step: Command) -> Answer:
        self._programs.require_progress(argv[0])
        if self._script.is_paced:
            self._programs.await_rest_of_daemons_and_tools()
        if not _keeps_connections(step):
            self._programs.calls.hang_up()
        match argv:
            case ["ovs-appctl", "-t", name, *words]:
                return self._programs.control(name, words)
            case ["ovs-appctl", *words] if not words[0].startswith("-"):
                return self._programs.control(SWITCH, words)
            case ["ovsdb-client", "--no-leader-only", "transact", socket, transaction]:
                return self._programs.calls.transact(socket.removeprefix("unix:"), transaction)
            case ["nc", "-NU", socket]:
                return self._programs.calls.converse(socket, step.input)
        return self._programs.run_tool(argv, step.output_file)


def _keeps_connections(command: Command) -> bool:
    """Tell whether a command is one of those that come in thousands and close no connection.

    Each packet gets a new connection. Before it accepts that, the switch takes in the last packet.
    """
    return command.is_trace or command.argv[2:3] == ("transact",)
