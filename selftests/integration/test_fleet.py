"""pytest-xdist spreads a run over workers. selftests/system spreads one over two machines."""

from itertools import groupby

import pytest

pytestmark = pytest.mark.apart
FLOORS = ("-k", "namespace_link and floor")


def test_two_workers_on_one_machine_never_measure_at_once(suite):
    log = suite.folder / "turns"
    script = suite.script(f"echo $PYTEST_XDIST_WORKER >> '{log}'")
    ran = suite.run(*FLOORS, "-n", "2", "--profile=smoke", f"--tune={script}")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 4), ran.output
    # If the workers had overlapped, the log would go back and forth between them.
    spells = [worker for worker, _ in groupby(log.read_text().split())]
    assert sorted(spells) == ["gw0", "gw1"]
