"""A script that gets no CPU is told from one that hangs."""

import threading

import pytest

from fabricbench.agent.scripts.starving import Scheduled, scheduled, were_starved


@pytest.mark.parametrize(
    ("threads", "is_starved"),
    [
        pytest.param([Scheduled(0.1, 4), Scheduled(0.1, 5)], True, id="starved"),
        pytest.param([Scheduled(0.1, 0.9), Scheduled(0.1, 0.8)], False, id="deadlocked, and busy"),
        pytest.param([Scheduled(0.1, 0.2), Scheduled(4, 6)], False, id="spinning beside others"),
    ],
)
def test_only_threads_that_mostly_queue_are_starved(threads, is_starved):
    assert were_starved(threads, seconds=10) is is_starved


def test_a_thread_has_run_and_one_that_is_gone_counts_for_nothing():
    assert scheduled(threading.get_native_id()).running > 0
    assert scheduled(2**22 + 1) == Scheduled()
