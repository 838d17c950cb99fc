"""This clock stands still while the process is suspended, as by Ctrl-Z."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# SIGCONT does not say how long a process was stopped. So a thread reads the clock regularly, and
# a long gap between two readings counts as a suspension.
_SECONDS_BETWEEN_READINGS = 0.5
_LONGEST_GAP_WHILE_RUNNING = 2.5


class _Clock:
    """This is a monotonic clock that leaves out the suspensions which it has noticed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_reading: float | None = None
        self._seconds_suspended = 0.0

    def monotonic(self) -> float:
        with self._lock:
            now = time.monotonic()
            if self._last_reading is not None:
                gap = now - self._last_reading
                self._last_reading = now
                if gap > _LONGEST_GAP_WHILE_RUNNING:
                    self._seconds_suspended += gap
            return now - self._seconds_suspended

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Notice suspensions during this block. Outside it, the clock runs on through them."""
        is_over = threading.Event()

        def keep_reading() -> None:
            while not is_over.wait(_SECONDS_BETWEEN_READINGS):
                self.monotonic()

        self._last_reading = time.monotonic()
        thread = threading.Thread(target=keep_reading, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
            self._last_reading = None


clock = _Clock()
