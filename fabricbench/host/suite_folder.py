"""Where the bundled suite is: inside the installed package, or around it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
PACKAGE_PARENT = _PACKAGE.parent
"""What another Python needs on its path to import this very fabricbench."""
SUITE = _PACKAGE / "suite" if (_PACKAGE / "suite").is_dir() else PACKAGE_PARENT
DEFAULT_LIMITS = SUITE / "limits.toml"
