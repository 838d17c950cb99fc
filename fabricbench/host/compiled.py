"""Find our traffic generator and our heap meter, which are compiled when the package is built."""

import ctypes.util
import platform
from pathlib import Path

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.programs import how_to_install

GENERATOR = Path(__file__).resolve().with_name("bin") / f"generator-{platform.machine()}"
_HEAP_METER = GENERATOR.with_name(f"heap-meter-{platform.machine()}.so")


def find_generator() -> Path:
    return _require_built(GENERATOR)


def libraries_to_preload() -> tuple[str, ...]:
    """Return the path of our heap meter, and the name of the distribution's LeakSanitizer."""
    sanitizer = ctypes.util.find_library("lsan")
    if not sanitizer:
        raise MissingPrerequisite(f"LeakSanitizer is not installed: {how_to_install('liblsan')}")
    return str(_require_built(_HEAP_METER)), sanitizer


def _require_built(file: Path) -> Path:
    if not file.is_file():
        raise MissingPrerequisite(
            f"there is no {file.name}: use ./run, or `pip install .`, which builds it for "
            "x86-64 and arm64"
        )
    return file
