"""How the run was started, and how to start one of its tests again."""

import os
import sys

import pytest

from fabricbench.host.suite_folder import SUITE
from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.secrets import redacted_command
from fabricbench.plugin import find_suite, own_suite

# These choose tests, or say where a run's output or work goes. Each takes a value.
_NOT_REPEATED = (
    *("-k", "-m", "-n", "--numprocesses", "--tx", "--dist"),
    *("--results", "--html", "--junitxml", "--junit-xml", "--benchmark-json", "--benchmark-save"),
    "--project-file",
)


def as_typed(config: pytest.Config) -> list[str]:
    """Return the command without its secrets."""
    given = redacted_command(list(map(str, config.invocation_params.args)))
    for fixed in (find_suite.ARGUMENTS, own_suite.ARGUMENTS):
        if given[: len(fixed)] == fixed:
            return ["fabricbench", "run", *given[len(fixed) :]]
    return ["pytest", *given]


def launcher() -> list[str]:
    """`./run` names itself, since a checkout's `fabricbench` is on no PATH."""
    script = os.environ.get("FABRICBENCH_LAUNCHER")
    return ["sudo"] * ("SUDO_USER" in os.environ) + ([script] if script else ["fabricbench", "run"])


def with_sudo(config: pytest.Config) -> list[str]:
    """By Python's own path, which sudo's PATH lacks, and into a new results folder."""
    return ["sudo", sys.executable, "-m", *without(["--results"], as_typed(config))]


def for_one_test(config: pytest.Config) -> list[str]:
    """The command to which a test's id is added."""
    kept = without(_NOT_REPEATED, as_typed(config))
    kept = [each for each in kept if each not in (*config.option.file_or_dir, "--skip-if-same")]
    if config.rootpath in (SUITE, config.invocation_params.dir):
        return kept
    # An id starts at the root folder, where plain pytest would not look for it.
    options = without(["--rootdir"], arguments_of(kept))
    return ["fabricbench", "run", f"--rootdir={config.rootpath}", *options]
