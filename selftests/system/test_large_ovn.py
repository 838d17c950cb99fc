"""The largest OVN network that the options allow is built and carries traffic."""


def test_the_most_acls_and_services_carry_traffic(suite):
    sizes = ("--acls=5000", "--services=5000")
    ran = suite.run("-k", "ovn_network and in_time and 5000", *sizes, "--profile=smoke")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 2), ran.output
