"""Say what this machine can run, what is missing and how to get it, and what will add noise."""

from fabricbench.cli.arguments import Parser
from fabricbench.cli.doctor import abilities, noise
from fabricbench.model.exit_status import exit_status


def main(arguments: list[str]) -> int:
    epilog = "It changes nothing. The exit status is 1 if no OVS fabric can run."
    Parser("doctor", __doc__, epilog).parse_args(arguments)
    all_abilities = abilities.examine()
    ready = [ability for ability in all_abilities if ability.is_ready]
    lacking = [ability for ability in all_abilities if not ability.is_ready]
    if ready:
        print("Can run")
    for ability in ready:
        print(f"  {ability.name}: {ability.how}")
    if lacking:
        print("Cannot run yet")
    for ability in lacking:
        print(f"  {ability.name}")
        for lack in ability.lacks:
            print(f"    {lack}")
    print("Noise")
    for source in list(noise.sources()) or ["none found"]:
        print(f"  {source}")
    ovs_fabrics = all_abilities[0]
    return exit_status(["pass" if ovs_fabrics.is_ready else "fail"])
