"""Where the performance suite is: inside the installed package, or around it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
SUITE = _PACKAGE / "suite" if (_PACKAGE / "suite").is_dir() else _PACKAGE.parent
DEFAULT_LIMITS = SUITE / "limits.toml"
PYTEST_ARGUMENTS = [
    f"--config-file={SUITE / 'pytest.ini'}",
    f"--rootdir={SUITE}",
    *("-p", "fabricbench.find_suite"),
]
"""What `fabricbench run` puts before the user's own."""
