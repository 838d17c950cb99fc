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
    out = io.BytesIO()
    try:
        _Pickler(out).dump(request)
    except Exception as error:  # each kind of object refuses in its own way
        raise FabricError(
            f"a driver or probe uses an object that cannot be sent to the sandbox ({error}): "
            "make it inside a method"
        ) from None
    return out.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, ModuleType):
            _send_by_value_unless_installed(value.__name__)
        elif isinstance(value, type | FunctionType):
            _send_by_value_unless_installed(str(value.__module__))
        return super().reducer_override(value)


@cache
def _send_by_value_unless_installed(name: str) -> None:
    module = sys.modules.get(name)
    # A folder without __init__.py has no file.
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    if not place or name.partition(".")[0] in {"fabricbench", *sys.stdlib_module_names}:
        return
    if Path(place).suffix != ".so" and _INSTALLED.isdisjoint(Path(place).parts):
        cloudpickle.register_pickle_by_value(module)
