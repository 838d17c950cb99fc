"""A clock that stands still while this process is suspended, as by Ctrl-Z."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A process is told that it goes on, but not since when it has stood, so a thread keeps looking.
_SECONDS_BETWEEN_LOOKS, _LONGEST_SECONDS_AWAKE = 0.5, 2.5


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: float | None = None
        self._suspended = 0.0

    def monotonic(self) -> float:
        with self._lock:
            now = time.monotonic()
            if self._seen is not None:
                gap, self._seen = now - self._seen, now
                self._suspended += gap if gap > _LONGEST_SECONDS_AWAKE else 0
            return now - self._suspended

    @contextmanager
    def watching(self) -> Iterator[None]:
        """At other times it is the plain monotonic clock."""
        is_over = threading.Event()

        def look() -> None:
            while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
                self.monotonic()

        self._seen = time.monotonic()
        (thread := threading.Thread(target=look, daemon=True)).start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
            self._seen = None


clock = _Clock()
