"""Two sides that are both the installed OVS, of which one has been given a fault."""

import subprocess
from copy import copy
from dataclasses import replace
from pathlib import Path

from fabricbench.host.preloaded import libraries_to_preload
from fabricbench.host.programs import require
from fabricbench.model.messages import RunScript
from fabricbench.model.scripts import Script
from fabricbench.sampling.script_pair import Transcripts
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.steps import appctl
from topologies.namespace_link import veth

QUESTIONS = Script("questions", STANDALONE, cycle=(appctl("-t main version", times=5),), cycles=6)


def faulty_library(fault, folder):
    """Compile a library that gives a daemon that fault of faulty_daemon.c."""
    source, library = Path(__file__).with_name("faulty_daemon.c"), folder / f"{fault}.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", f"-DFAULT={fault}", "-o", library, source], check=True
    )
    return str(library)


def ovs_with_ofctl(suite, text):
    """Return a copy of the installed OVS whose ovs-ofctl is that script around the {real} one."""
    prefix = suite.copy_of_ovs("changed")
    (prefix / "bin/ovs-ofctl").write_text(text.format(real=require("ovs-ofctl")))
    (prefix / "bin/ovs-ofctl").chmod(0o755)
    return prefix


class UnequalPair:
    """This stands in for a `ScriptPair`. One side gets another library, further first steps, or
    other commands: `replaced` gives their arguments by those of the usual ones."""

    def __init__(self, bench, library="", steps=(), replaced=None, faulty_side="new"):
        side = bench.fabric(veth()).side
        self.timeout = bench.plan.target.timeout
        self._build = bench.sampler.next_build(side)
        self._library = library
        self._steps = steps
        self._replaced = replaced or {}
        self._faulty_side = faulty_side

    def with_library(self, library, faulty_side):
        """Return a pair in the same sandbox that has another fault."""
        other = copy(self)
        other._library, other._faulty_side = library, faulty_side
        return other

    def run(self, script, seconds=0, records_callers=False):
        seconds = seconds or self.timeout * script.slow_by
        healthy = RunScript(script, seconds, libraries_to_preload(), records_callers)
        steps = tuple(map(self._as_replaced, script.steps))
        faulty = replace(
            healthy,
            script=replace(script, opening=(*script.opening, *self._steps), steps=steps),
            preloaded=(*healthy.preloaded, *filter(None, [self._library])),
        )
        requests = (faulty if side == self._faulty_side else healthy for side in ("new", "old"))
        return Transcripts(*(self._build.send(request, seconds).result() for request in requests))

    def _as_replaced(self, step):
        argv = self._replaced.get(getattr(step, "argv", None))
        return replace(step, argv=argv) if argv else step
