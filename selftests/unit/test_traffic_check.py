"""The TCP part of the check before each measurement, with iperf3's results scripted."""

from types import SimpleNamespace

import pytest

from fabricbench.agent.probes import health
from fabricbench.agent.probes.tools import iperf3
from fabricbench.errors import DeadTraffic

ENDED = SimpleNamespace(ended_within=lambda _: True, status=0, output="")
ROUTE = SimpleNamespace(timeout=1, dead=DeadTraffic)


def tries_left(monkeypatch, *received):
    """Run the check with tries that receive so many bytes each. Return the tries left over."""
    results = [SimpleNamespace(received_bytes=count) for count in received]
    monkeypatch.setattr(iperf3, "start", lambda *_: iperf3.Stream(ENDED, ENDED))
    monkeypatch.setattr(iperf3, "parse_iperf3", lambda _: results.pop(0))
    health._check_tcp(ROUTE, "ping passes, but TCP")
    return len(results)


def test_bytes_that_a_proxy_still_holds_are_not_dead_traffic(monkeypatch):
    assert tries_left(monkeypatch, 0, 10**6) == 0


def test_bytes_that_arrive_need_no_second_try(monkeypatch):
    assert tries_left(monkeypatch, 1, 0) == 1


def test_a_path_that_takes_bytes_and_delivers_none_is_dead(monkeypatch):
    with pytest.raises(DeadTraffic, match="TCP delivers nothing"):
        tries_left(monkeypatch, 0, 0)
