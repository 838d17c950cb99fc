"""`fabricbench run`: pytest on the bundled suite or on the user's own, from any folder."""

import pytest

from fabricbench.model.run_description import FABRICBENCH_RUN, RunDescription
from fabricbench.plugin import find_suite, own_suite
from fabricbench.plugin.invocation import Handover
from fabricbench.plugin.revision_options import names_a_revision


def main(arguments: list[str]) -> int:
    return start(RunDescription.from_words(FABRICBENCH_RUN, arguments))


def start(run: RunDescription, *plugins: object) -> int:
    """Carry out a run in this process, and return its exit status."""
    all_plugins = [Handover(run), *plugins]
    arguments = [*_blocked_plugins(run), *run.pytest_arguments]
    try:
        return pytest.main([*find_suite.ARGUMENTS, *arguments], all_plugins)
    except find_suite.OwnSuiteNamed as named:
        tests = named.tests
    # pytest finds a suite's configuration from its tests, and an id may not lead there as typed.
    return pytest.main([*own_suite.ARGUMENTS, *tests, *arguments], all_plugins)


def _blocked_plugins(run: RunDescription) -> list[str]:
    """Return pytest's arguments that keep pytest-benchmark out of a run of git revisions.

    As that plugin loads, it runs `git describe --dirty`, which rewrites git's index.
    """
    needs_benchmark = any(word.startswith("--benchmark") for word in run.pytest_arguments)
    if names_a_revision(run.options) and not needs_benchmark:
        return ["-p", "no:benchmark"]
    return []
