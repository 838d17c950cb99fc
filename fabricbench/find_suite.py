"""For `fabricbench run`: collect the suite from any folder, with the test ids of a checkout."""

from pathlib import Path

import pytest

from fabricbench.suite_folder import SUITE


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # Our options are not known yet, so pytest takes the path in `--limits PATH` for a test.
    early_config.known_args_namespace.file_or_dir[:] = [str(SUITE / "tests")]
    if Path.cwd() != SUITE:  # its cache would go into the installed package
        for name in ("cacheprovider", "stepwise"):
            early_config.pluginmanager.consider_pluginarg(f"no:{name}")


def pytest_configure(config: pytest.Config) -> None:
    chosen = config.option.file_or_dir or ["tests"]
    config.args[:] = [_in_suite(argument) for argument in chosen]


def _in_suite(test_id: str) -> str:
    is_ours = (SUITE / test_id.partition("::")[0]).exists() and not Path(test_id).is_absolute()
    return f"{SUITE}/{test_id}" if is_ours else test_id
