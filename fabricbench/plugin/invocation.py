"""How the run was started, and the commands that start it, or one of its tests, again.

A command hands its description of the run to the plugin. Under plain pytest, the plugin makes the
same description from the command line. No other part of the plugin looks at that line.
"""

import os
import sys
from dataclasses import dataclass

import pytest

from fabricbench.host.suite_folder import SUITE
from fabricbench.model.arguments import Argument, read_arguments, values_of, words_of
from fabricbench.model.options import OPTIONS, VALUE_COUNTS, Options
from fabricbench.model.run_description import FABRICBENCH_RUN, PYTEST, RunDescription
from fabricbench.model.secrets import redacted_command

FROM_COMMAND = pytest.StashKey[RunDescription]()
"""The description that a command has made. Plain pytest has none."""
WORKER_KEY = "fabricbench_description"
"""Where a fleet's worker finds that description, in what pytest-xdist sends it."""
_INVOCATION = pytest.StashKey["Invocation"]()

_SEPARATOR_BY_METAVAR = {"LIST": ";", "DIRS": ":"}
# These choose tests, or say where a run's output or work goes.
_NOT_REPEATED = {
    *("-k", "-m", "-n", "--numprocesses", "--tx", "--dist", "--skip-if-same", "--keep-going"),
    *("--results", "--html", "--junitxml", "--junit-xml", "--benchmark-json", "--benchmark-save"),
}


@dataclass(frozen=True)
class Invocation:
    """A run's description, and what only pytest can add to it."""

    description: RunDescription
    options: Options
    """The description's options, over those in pytest's `addopts`."""
    other_arguments: list[Argument]
    """Each use of an option that is pytest's or a suite's own."""
    has_selection: bool
    """Whether the user has chosen tests, by -k, -m or a path."""

    @property
    def selects_by_change(self) -> bool:
        """Whether the run's tests are those that its change can affect, as nothing selects any."""
        has_other_selection = self.has_selection or self.description.default_keyword
        return self.description.selects_by_change and not has_other_selection

    @property
    def flags(self) -> set[str]:
        """Every option that was typed, or that came from the project's file."""
        other_flags = {argument.flag for argument in self.other_arguments}
        return self.description.options.flags | other_flags


class Handover:
    """The pytest plugin by which a command passes its description into the run."""

    def __init__(self, description: RunDescription) -> None:
        self._description = description

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        early_config.stash[FROM_COMMAND] = self._description


def invocation_of(config: pytest.Config) -> Invocation:
    """Return how the run was started. The first call also brings `config.option` into line."""
    if _INVOCATION not in config.stash:
        config.stash[_INVOCATION] = _read_invocation(config)
    return config.stash[_INVOCATION]


def options_of(config: pytest.Config) -> Options:
    return invocation_of(config).options


def _read_invocation(config: pytest.Config) -> Invocation:
    description = _description_from_command(config)
    was_parsed_by_pytest = description is None
    if description is None:
        words = [str(word) for word in config.invocation_params.args]
        description = RunDescription.from_words(PYTEST, words)
    # Only pytest's parser knows how many values its options, and a suite's, take.
    value_counts = {
        flag: action.nargs
        for action in config._parser.optparser._actions
        for flag in action.option_strings
    }
    other_arguments, _ = read_arguments(
        description.pytest_arguments, value_counts, reads_files=True
    )
    _set_our_options(config, description.options, was_parsed_by_pytest)
    _add_up_suite_lists(config, other_arguments)
    has_expression = any(argument.flag in ("-k", "-m") for argument in other_arguments)
    return Invocation(
        description,
        Options.from_values(vars(config.option)),
        other_arguments,
        has_selection=has_expression or bool(config.option.file_or_dir),
    )


def _description_from_command(config: pytest.Config) -> RunDescription | None:
    sent_to_worker = getattr(config, "workerinput", {}).get(WORKER_KEY)
    if sent_to_worker:
        return RunDescription.from_json(sent_to_worker)
    return config.stash.get(FROM_COMMAND, None)


def _set_our_options(config: pytest.Config, options: Options, were_parsed_by_pytest: bool) -> None:
    """Put the options where a suite looks for them. `config.option` has those of `addopts`."""
    for name, value in options.given.items():
        if OPTIONS[name].kind != "repeatable":
            setattr(config.option, name, value)
        elif not were_parsed_by_pytest:
            setattr(config.option, name, [*getattr(config.option, name), *value])


def _add_up_suite_lists(config: pytest.Config, arguments: list[Argument]) -> None:
    """Join the values of an experiment's repeated list, of which argparse has kept the last."""
    for option in config._parser.getgroup("fabricbench").options:
        flag = option.names()[0]
        separator = _SEPARATOR_BY_METAVAR.get(option.attrs().get("metavar") or "")
        values = values_of(flag, arguments)
        if separator and len(values) > 1 and flag not in VALUE_COUNTS:
            setattr(config.option, option.dest, separator.join(values))


def as_typed(config: pytest.Config) -> list[str]:
    """Return the user's command without its secrets."""
    return redacted_command(invocation_of(config).description.command)


def project_file(config: pytest.Config) -> str:
    """Return the path of the `fabricbench.toml` that was read, or an empty text."""
    return invocation_of(config).description.project_file


def launcher() -> list[str]:
    """Return what the user types for `fabricbench run`, which in a checkout is `./run`."""
    script = os.environ.get("FABRICBENCH_LAUNCHER")
    command = [script] if script else list(FABRICBENCH_RUN)
    if "SUDO_USER" in os.environ:
        return ["sudo", *command]
    return command


def with_sudo(config: pytest.Config) -> list[str]:
    """Return the user's command for root, with a new results folder.

    It names Python by its own path, which sudo's PATH lacks.
    """
    run = RunDescription.from_command(as_typed(config)).without("--results")
    return ["sudo", sys.executable, "-m", *run.program, *run.words]


def for_one_test(config: pytest.Config) -> list[str]:
    """Return the command that, with a test's id added, repeats that test."""
    invocation = invocation_of(config)
    description = invocation.description
    arguments = [*invocation.other_arguments, *description.options.arguments]
    kept = [argument for argument in arguments if argument.flag not in _NOT_REPEATED]
    program = PYTEST if description.program == PYTEST else FABRICBENCH_RUN
    if config.rootpath not in (SUITE, config.invocation_params.dir):
        # An id starts at the root folder, where plain pytest would not look for it.
        program = FABRICBENCH_RUN
        kept = [argument for argument in kept if argument.flag != "--rootdir"]
        kept.insert(0, Argument("--rootdir", (str(config.rootpath),)))
    return [*program, *redacted_command(words_of(kept))]
