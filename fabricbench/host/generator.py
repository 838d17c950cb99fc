"""Find our traffic generator, which is compiled when the package is built."""

import platform
from pathlib import Path

from fabricbench.errors import MissingPrerequisite

GENERATOR = Path(__file__).resolve().with_name("bin") / f"generator-{platform.machine()}"


def find_generator() -> Path:
    if not GENERATOR.is_file():
        raise MissingPrerequisite(
            f"there is no {GENERATOR.name}: use ./run, or `pip install .`, which builds it for "
            "x86-64 and arm64"
        )
    return GENERATOR
