"""Say what this machine can run, what is missing and how to get it, and what will add noise."""

from fabricbench.cli.arguments import Parser
from fabricbench.cli.doctor import abilities, noise
from fabricbench.model.exit_status import exit_status


def main(arguments: list[str]) -> int:
    epilog = "It changes nothing. The exit status is 1 if no OVS fabric can run."
    Parser("doctor", __doc__, epilog).parse_args(arguments)
    found = abilities.examine()
    for heading, is_ready in (("Can run", True), ("Cannot run yet", False)):
        if chosen := [each for each in found if each.is_ready == is_ready]:
            print(heading)
        for each in chosen:
            lines = [f"  {each.name}: {each.how}"] if is_ready else [f"  {each.name}"]
            print(*lines, *(f"    {lack}" for lack in each.lacks), sep="\n")
    print("Noise", *(f"  {each}" for each in list(noise.sources()) or ["none found"]), sep="\n")
    return exit_status(["pass" if found[0].is_ready else "fail"])
