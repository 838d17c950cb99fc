"""How near the search for `pdr` comes to a cap that tbf puts on a link.

usage, as root: .venv/bin/python -m benchmarks.known_cap
"""

from benchmarks.lab import local_lab
from fabricbench.metrics import Load
from fabricbench.trial import Side, Trial
from topologies.udp_sweep import ovs

_CAPS_MBIT, _SEARCHES = (50, 200), 3
_PAYLOAD_SHARE = 1472 / 1514  # tbf counts the headers too


def main() -> None:
    load = Load("pdr", "peak")
    with local_lab() as lab:
        for cap in _CAPS_MBIT:
            trial = Trial([side := Side(lab.subject, ovs())], lab.pace)
            shaper = ["tbf", "rate", f"{cap}mbit", "burst", "16k", "latency", "5ms"]
            for _ in range(_SEARCHES):
                trial.stand()
                trial.instances[side].run(
                    "host", "tc", "qdisc", "add", "dev", "to-right", "root", *shaper
                )
                trial.sample([load])
            trial.tear_down()
            found = [1000 * each.values["pdr"] for each in trial.readings(side, load)]
            errors = (f"{each:.1f} ({each / cap / _PAYLOAD_SHARE - 1:+.1%})" for each in found)
            print(f"{cap} Mbit/s carries {cap * _PAYLOAD_SHARE:.1f}; found", *errors)


if __name__ == "__main__":
    main()
