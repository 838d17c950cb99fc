"""The kernel's own tables, each filled, used and emptied beside a bare veth pair."""

import pytest

from fabricbench.api import OPERATIONS, is_no_slower
from topologies.namespace_link import veth

pytestmark = pytest.mark.on_request("they are for a change of the kernel")
VETH = veth()


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="kernel")
@pytest.mark.metrics(*OPERATIONS["kernel"])
def test_tables_are_no_slower(bench):
    assert is_no_slower(bench.fabric(VETH))
