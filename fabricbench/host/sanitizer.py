"""Find the two libraries that are preloaded into a daemon to watch its heap."""

import ctypes.util
import platform
from pathlib import Path

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.programs import how_to_install

HEAP_METER = Path(__file__).resolve().with_name("bin") / f"heap-meter-{platform.machine()}.so"


def libraries_to_preload() -> tuple[str, ...]:
    """Return the path of our heap meter, and the name of the distribution's LeakSanitizer."""
    if not HEAP_METER.is_file():
        raise MissingPrerequisite(f"there is no {HEAP_METER.name}: use ./run, or `pip install .`")
    sanitizer = ctypes.util.find_library("lsan")
    if not sanitizer:
        raise MissingPrerequisite(f"LeakSanitizer is not installed: {how_to_install('liblsan')}")
    return str(HEAP_METER), sanitizer
