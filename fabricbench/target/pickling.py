"""Pickle requests so that a suite's own classes reach the agent.

The agent is another process, perhaps in a guest. It could not import a `conftest.py`, and would be
slow to import all that a test file does. So a suite's code travels by value.
"""

import io
import sys
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from fabricbench.errors import FabricError

_INSTALLED = {"site-packages", "dist-packages"}


def pickled(request: object) -> bytes:
    """Pickle a request, together with the code of any class or function that a suite defines."""
    out = io.BytesIO()
    try:
        _Pickler(out).dump(request)
    except Exception as error:  # Each kind of object refuses in its own way.
        raise FabricError(
            f"a driver or probe uses an object that cannot be sent to the sandbox ({error}): "
            "make it inside a method"
        ) from None
    return out.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Decides for each module that it meets whether that module's code must be sent along."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, ModuleType):
            _send_by_value_unless_installed(value.__name__)
        elif isinstance(value, type | FunctionType):
            _send_by_value_unless_installed(str(value.__module__))
        return super().reducer_override(value)


@cache
def _send_by_value_unless_installed(name: str) -> None:
    """Have a module's code sent along, unless the agent can import it or it is compiled."""
    package = name.partition(".")[0]
    if package == "fabricbench" or package in sys.stdlib_module_names:
        return
    module = sys.modules.get(name)
    location = _location_of(module)
    if location and location.suffix != ".so" and _INSTALLED.isdisjoint(location.parts):
        cloudpickle.register_pickle_by_value(module)


def _location_of(module: ModuleType | None) -> Path | None:
    """Return a module's file, or its first folder if it is a package without an __init__.py."""
    if file := getattr(module, "__file__", None):
        return Path(file)
    folders = list(getattr(module, "__path__", ()))
    return Path(folders[0]) if folders else None
