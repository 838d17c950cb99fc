"""The ways a run can go wrong. Each has its own outcome in pytest."""


class FabricbenchError(Exception):
    """A fault whose message is written for the user and needs no traceback."""


class Refusal(FabricbenchError):
    """A run cannot start. It ends with one line and exit status 4, before anything is built."""


class DiskFull(Refusal):
    """The disk is full. That is no fault of a revision, so a bisection stops and skips none."""


class BadInput(Refusal):
    """An option or file is wrong."""


class BadDeclaration(BadInput, ValueError):
    """A suite's topology or claim is wrong. The user gets one line, and no traceback."""


class MissingPrerequisite(FabricbenchError):
    """A program or privilege is absent. The test is skipped, and says how to get it."""


class NeedsRoot(MissingPrerequisite):
    """A privilege is absent that sudo would give. The run ends with the command to type."""


class FabricError(FabricbenchError):
    """A fabric, daemon, guest or tool broke. The message carries the end of its log."""


class DaemonDied(FabricError):
    """One of a fabric's own daemons, such as its switch, has died."""


class DeadTraffic(FabricbenchError):
    """A fabric stands but does not carry what it should. The test fails."""


class ClaimFailed(FabricbenchError):
    """A claim does not hold. The test fails."""


class Inconclusive(FabricbenchError):
    """Sampling ended before a verdict. That is red in a comparison, and under --gate."""


class OutOfTime(Inconclusive):
    """--budget allows no more building or traffic."""
