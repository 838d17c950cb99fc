"""What crosses the channel between pytest and a site."""

import traceback
from dataclasses import dataclass
from typing import Any

from fabricbench.errors import FabricbenchError, FabricError


@dataclass(frozen=True)
class Request:
    serial: int
    sandbox: int | None
    """None addresses the site itself."""
    method: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Reply:
    serial: int
    value: Any = None
    error: FabricbenchError | None = None


def answer(target: object, request: Request) -> Reply:
    try:
        return Reply(request.serial, getattr(target, request.method)(*request.arguments))
    except FabricbenchError as error:
        return Reply(request.serial, error=error)
    except Exception as error:
        text = f"{request.method} failed: {error!r}\n{traceback.format_exc()}"
        return Reply(request.serial, error=FabricError(text))
