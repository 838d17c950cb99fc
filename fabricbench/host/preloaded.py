"""Find the libraries through which a walk watches a daemon's memory."""

import ctypes.util

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.compiled import find_heap_meter
from fabricbench.host.programs import how_to_install


def libraries_to_preload() -> tuple[str, ...]:
    """Return the path of our heap meter, and the name of the distribution's LeakSanitizer."""
    sanitizer = ctypes.util.find_library("lsan")
    if not sanitizer:
        raise MissingPrerequisite(f"LeakSanitizer is not installed: {how_to_install('liblsan')}")
    return str(find_heap_meter()), sanitizer
