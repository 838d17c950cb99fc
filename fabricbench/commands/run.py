"""`fabricbench run`: pytest on the suite, from any folder, with the test ids of a checkout."""

from pathlib import Path

import pytest

from fabricbench.suite_folder import SUITE


class _FindSuite:
    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        # Our options are not known yet, so pytest takes the path in `--limits PATH` for a test.
        early_config.known_args_namespace.file_or_dir[:] = [str(SUITE / "tests")]

    def pytest_configure(self, config: pytest.Config) -> None:
        chosen = config.option.file_or_dir or ["tests"]
        config.args[:] = [_in_suite(argument) for argument in chosen]


def _in_suite(test_id: str) -> str:
    is_ours = (SUITE / test_id.partition("::")[0]).exists() and not Path(test_id).is_absolute()
    return f"{SUITE}/{test_id}" if is_ours else test_id


def main(arguments: list[str]) -> int:
    fixed = [f"--config-file={SUITE / 'pytest.ini'}", f"--rootdir={SUITE}"]
    if Path.cwd() != SUITE:
        fixed += ["-p", "no:cacheprovider"]  # it would write into the installed package
    return pytest.main([*fixed, *arguments], plugins=[_FindSuite()])
