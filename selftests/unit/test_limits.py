"""A user's limits file overrides the default limits, and a faulty one is refused."""

from typing import get_args

import pytest

from fabricbench.errors import BadInput
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.target import Regime
from fabricbench.registry.catalog import METRIC_CHOICES
from fabricbench.registry.limits_reader import load_limits


def test_an_override_beats_even_a_more_specific_default(with_overrides):
    limits = with_overrides(b"[ovs_chain]\ntcp_floor = 7", "kernel")
    assert limits.tcp_floor == 7
    assert not limits.tcp_floor.provisional
    assert limits.patch_over_veth == 0.8


def test_an_override_for_one_datapath_leaves_the_other(with_overrides):
    content = b"[ovs_chain.kernel]\npatch_over_veth = 2"
    assert with_overrides(content, "kernel").patch_over_veth == 2
    assert with_overrides(content, "userspace").patch_over_veth == 0.8


def test_a_file_saved_on_windows_reads_the_same(with_overrides):
    assert with_overrides(b"\xef\xbb\xbf[ovs_chain]\r\ntcp_floor = 7\r\n").tcp_floor == 7


def test_a_copy_of_the_defaults_is_a_valid_override(with_overrides):
    assert with_overrides(DEFAULT_LIMITS.read_bytes(), "kernel").tcp_floor.provisional


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"[ovs_chain]\ntcp_flor = 1",
            r"ovs_chain\.tcp_flor; the nearest is ovs_chain\.tcp_floor$",
        ),
        (b"[ovs_chian]\ntcp_floor = 1", r"nearest is ovs_chain\.tcp_floor$"),
        (b"[ovs_chain]\ntcp_floor = 'fast'", r"ovs_chain\.tcp_floor must be a number"),
        (b"[ovs_chain]\ntcp_floor = true", "must be a number"),
        (b"[ovs_chain]\ntcp_floor = nan", "must be a number"),
        (b"[ovs_chain]\ntcp_floor = -1", "must be a number"),
        (b"", "sets no limit"),
        (b"[tolerance]\ndefault = 5", "0.05 for 5%"),
        (b"[ovs_chain]\ntcp_floor 1", "line 2"),
        ("[ovs_chain]".encode("utf-16"), "sets no limit"),
    ],
)
def test_a_faulty_file_is_named_with_its_key_or_line(with_overrides, content, message):
    with pytest.raises(BadInput, match=rf"mine\.toml.*{message}"):
        with_overrides(content)


@pytest.mark.parametrize("regime", get_args(Regime))
@pytest.mark.parametrize("experiment", ["ovs_chain", "namespace_link"])
def test_every_metric_has_a_default_floor(experiment, regime):
    limits = load_limits(DEFAULT_LIMITS, None, regime).section(experiment)
    assert all(
        limits.floor(name, offloads) > 0 for name in METRIC_CHOICES for offloads in (False, True)
    )


def test_a_derived_limit_leads_back_to_its_key(with_overrides):
    limits = with_overrides(b"[ovs_chain]\nveth_hop_cost = 0.5\nlatency_ceiling = 100")
    rate, ceiling = limits.veth_hop_cost.rate_after(6), limits.floor("latency", slowdown=3)
    assert (rate, rate.source.value_for(rate)) == (0.25, 0.5)
    assert (ceiling, ceiling.source.value_for(ceiling)) == (300, 100)


def test_a_derived_limit_leads_back_to_its_keys_value(with_overrides):
    cost = with_overrides(b"[ovs_chain]\nveth_hop_cost = 0.25").veth_hop_cost
    derived = cost.scaled(2).scaled(3), cost.rate_after(4).scaled(0.5), cost.scaled(2).rate_after(3)
    assert derived == (1.5, 0.25, 0.4)
    assert [limit.source.value_for(limit) for limit in derived] == pytest.approx([0.25] * 3)
