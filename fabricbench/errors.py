"""The ways a run can go wrong. Each has its own outcome in pytest."""


class FabricbenchError(Exception):
    """A fault whose message is written for the user and needs no traceback."""


class Refusal(FabricbenchError):
    """A run cannot start: one line and exit status 4, before anything is built."""


class DiskFull(Refusal):
    """The disk is full. That is no fault of a revision, so a bisection stops and skips none."""


class BadInput(Refusal):
    """An option or file is wrong."""


class BadDeclaration(BadInput, ValueError):
    """A suite's topology or claim is wrong: one line, and no traceback."""


class MissingPrerequisite(FabricbenchError):
    """A program or privilege is absent: a skip that says how to get it."""


class NeedsRoot(MissingPrerequisite):
    """What sudo would cure. The run then ends with the line to type."""


class FabricError(FabricbenchError):
    """A fabric, daemon, guest or tool broke: an error that carries its log."""


class DaemonDied(FabricError):
    """One of a fabric's own, such as its switch."""


class DeadTraffic(FabricbenchError):
    """A fabric stands but does not carry what it should: a failure."""


class ClaimFailed(FabricbenchError):
    """A whole interval lies on the bad side of its limit: a failure."""


class Inconclusive(FabricbenchError):
    """The budget ran out before a verdict: red in a comparison, and under --gate."""


class OutOfTime(Inconclusive):
    """--budget allows no more building or traffic."""
