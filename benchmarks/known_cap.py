"""Show how near the search for `pdr` comes to a cap that tbf puts on a link.

usage, as root: .venv/bin/python -m benchmarks.known_cap
"""

from benchmarks.local_run import local_run
from fabricbench.api import Bench
from fabricbench.model.workloads import Load
from topologies.udp_sweep import ovs

_CAPS_MBIT = (50, 200)
_SEARCHES = 3
_PAYLOAD_SHARE = 1472 / 1514  # tbf counts the headers too


def main() -> None:
    load = Load("pdr", "peak")
    with local_run() as run:
        for cap in _CAPS_MBIT:
            fabric = Bench(run, "known cap").fabric(ovs())
            rates = []
            shaper = ["tbf", "rate", f"{cap}mbit", "burst", "16k", "latency", "5ms"]
            for _ in range(_SEARCHES):
                fabric.run("host", "tc", "qdisc", "add", "dev", "to-right", "root", *shaper)
                rates.append(1000 * fabric.bench.sample([load])[fabric.side, load].values["pdr"])
            fabric.bench.close()
            errors = (f"{mbit:.1f} ({mbit / cap / _PAYLOAD_SHARE - 1:+.1%})" for mbit in rates)
            print(f"{cap} Mbit/s carries {cap * _PAYLOAD_SHARE:.1f}; found", *errors)


if __name__ == "__main__":
    main()
