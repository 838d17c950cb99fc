"""How near the search for `pdr` comes to a cap that tbf puts on a link.

usage, as root: .venv/bin/python -m benchmarks.known_cap
"""

from benchmarks.local_run import local_run
from fabricbench.model.workloads import Load
from fabricbench.sampling.rounds import Side
from fabricbench.sampling.sampler import Sampler
from topologies.udp_sweep import ovs

_CAPS_MBIT, _SEARCHES = (50, 200), 3
_PAYLOAD_SHARE = 1472 / 1514  # tbf counts the headers too


def main() -> None:
    load = Load("pdr", "peak")
    with local_run() as run:
        for cap in _CAPS_MBIT:
            sampler = Sampler([side := Side(run.subject, ovs())], run.schedule)
            shaper = ["tbf", "rate", f"{cap}mbit", "burst", "16k", "latency", "5ms"]
            for _ in range(_SEARCHES):
                sampler.build()
                sampler.builds[side].run(
                    "host", "tc", "qdisc", "add", "dev", "to-right", "root", *shaper
                )
                sampler.sample([load])
            sampler.tear_down()
            found = [1000 * each.values["pdr"] for each in sampler.readings(side, load)]
            errors = (f"{each:.1f} ({each / cap / _PAYLOAD_SHARE - 1:+.1%})" for each in found)
            print(f"{cap} Mbit/s carries {cap * _PAYLOAD_SHARE:.1f}; found", *errors)


if __name__ == "__main__":
    main()
