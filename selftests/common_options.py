"""Options with which many tests keep a run small."""

VETH_ONLY = ("-k", "namespace_link and veth-streams and not ovs")
"""These select the comparison of two namespaces that are joined by a bare veth pair."""

ONE_WAY = ("--directions=forward", "--ip=4")
"""These send each workload in one direction, and over one IP version."""
