"""A slow machine gets longer deadlines, so that its work is not taken for a hang."""

import pytest

from fabricbench.host import speed


@pytest.mark.parametrize(("cpu_seconds", "timeout"), [(0.0005, 10), (0.003, 10), (0.03, 100)])
def test_deadlines_follow_the_machines_speed(script, monkeypatch, cpu_seconds, timeout):
    monkeypatch.setattr(speed, "_cpu_seconds_of_fixed_work", lambda: cpu_seconds)
    speed.slowness.cache_clear()
    script.start()
    speed.slowness.cache_clear()
    assert script.run.new.target.timeout == pytest.approx(timeout)
