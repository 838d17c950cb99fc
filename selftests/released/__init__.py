"""What releases stored or accepted, and every later one must. Add to it, and change no data.

Of 181346d:
own_suite/         a user's suite, run with overrides.toml as --limits
runs/              the results that it stored of that suite, and their CSV
calibrated.toml    what its `calibrate` wrote
defaults.toml.gz   its limits.toml, of which a user's file may be a copy
digests.json       the digests of its fabrics, by which a baseline finds them

In cc3bea6/:
*.json.gz          the main job, one bridge, a green gate, and a red one with its diagnosis
defaults.toml.gz   its limits.toml
flags.txt          each command, with its flags

In efceaa5/:
one.json.gz        one bridge's minimum
operations.json.gz a green gate of OVSDB's operations
red.json.gz        a red gate with its diagnosis
open.json.gz       an inconclusive gate
unmet.json.gz      a gate that is red only for a named metric which the old side does not carry
ranking.json.gz    a ranking of two tune scripts
defaults.toml.gz   its limits.toml
capture-*.tar.gz   what its `capture` wrote of a switch, and of a chassis with a northbound database
"""

import gzip
from pathlib import Path

RELEASED = Path(__file__).parent


def unpacked(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.decompress((RELEASED / name).read_bytes()))
    return path
