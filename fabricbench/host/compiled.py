"""Find our traffic generator and our heap meter, which are compiled when the package is built."""

import platform
from pathlib import Path

from fabricbench.errors import MissingPrerequisite

GENERATOR = Path(__file__).resolve().with_name("bin") / f"generator-{platform.machine()}"
_HEAP_METER = GENERATOR.with_name(f"heap-meter-{platform.machine()}.so")


def find_generator() -> Path:
    return _require_built(GENERATOR)


def find_heap_meter() -> Path:
    return _require_built(_HEAP_METER)


def _require_built(file: Path) -> Path:
    if not file.is_file():
        raise MissingPrerequisite(
            f"there is no {file.name}: use ./run, or `pip install .`, which builds it for "
            "x86-64 and arm64"
        )
    return file
