"""The bundled suite lies inside the installed package, or around the package in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
PACKAGE_PARENT = _PACKAGE.parent
"""Another Python needs this folder on its path to import this very fabricbench."""
SUITE = _PACKAGE / "suite" if (_PACKAGE / "suite").is_dir() else PACKAGE_PARENT
DEFAULT_LIMITS = SUITE / "limits.toml"
