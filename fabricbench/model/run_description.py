"""One run, as a command describes it to the plugin, and as a report tells the user to repeat it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from fabricbench.model.arguments import read_arguments, words_of
from fabricbench.model.options import VALUE_COUNTS, Options, refuse_repeats

FABRICBENCH_RUN = ("fabricbench", "run")
PYTEST = ("pytest",)


@dataclass(frozen=True)
class RunDescription:
    """All that a run is asked to do. It travels as JSON to a child process or a fleet's workers."""

    options: Options = field(default_factory=Options)
    pytest_arguments: tuple[str, ...] = ()
    """The arguments that are pytest's or a suite's own, as they were typed."""
    command: tuple[str, ...] = FABRICBENCH_RUN
    """The whole command that the user typed, for the record."""

    default_keyword: str = ""
    """The expression for -k, if the user has selected no tests."""
    selects_by_change: bool = False
    """Whether to run the tests that the change can affect, if nothing else selects any."""
    only_tests: tuple[str, ...] = ()
    """The ids of the tests to run, out of those that an earlier run has selected."""
    stops_at_failure: bool = False
    """Whether the first failed check ends the run, unless --keep-going was given."""

    project_file: str = ""
    """The `fabricbench.toml` that was read, if any."""
    flags_from_project: tuple[str, ...] = ()
    """The options that were not typed, but came from that file."""

    @classmethod
    def from_words(cls, program: Sequence[str], words: Sequence[str]) -> Self:
        """Read what the user typed after `program`, such as after `fabricbench gate`."""
        arguments, other_words = read_arguments(words, VALUE_COUNTS)
        refuse_repeats(arguments)
        return cls(Options.from_arguments(arguments), tuple(other_words), (*program, *words))

    @classmethod
    def from_command(cls, command: Sequence[str]) -> Self:
        """Read a whole command that results have stored, such as their `rerun`."""
        words = command[len(program_of(command)) :]
        arguments, other_words = read_arguments(words, VALUE_COUNTS)
        return cls(Options.from_arguments(arguments), tuple(other_words), tuple(command))

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        values["options"] = Options.from_values(values["options"])
        for name, value in values.items():
            if isinstance(value, list):
                values[name] = tuple(value)
        return cls(**values)

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def program(self) -> tuple[str, ...]:
        return program_of(self.command)

    @property
    def words(self) -> list[str]:
        """The arguments to type after `fabricbench run` or `pytest` for these options."""
        return [*self.pytest_arguments, *words_of(self.options.arguments)]

    def with_options(self, **values: Any) -> Self:
        """Return the same run with these fields of `Options` replaced."""
        return replace(self, options=replace(self.options, **values))

    def without(self, *flags: str) -> Self:
        """Return the same run without these options, which may be a suite's own."""
        suite_flags = {flag: "?" for flag in flags if flag not in VALUE_COUNTS}
        _, kept_words = read_arguments(self.pytest_arguments, suite_flags)
        options = self.options.without(*flags)
        return replace(self, options=options, pytest_arguments=tuple(kept_words))

    def has_suite_option(self, flag: str) -> bool:
        """Tell whether an option that is not in the table, such as --bridges, was given."""
        uses, _ = read_arguments(self.pytest_arguments, {flag: "?"})
        return bool(uses)


def program_of(command: Sequence[str]) -> tuple[str, ...]:
    """Return the words before the arguments: `pytest`, or `fabricbench` and one of its commands."""
    return PYTEST if tuple(command[:1]) == PYTEST else tuple(command[:2])
