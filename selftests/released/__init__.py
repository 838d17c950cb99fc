"""What release 181346d wrote or accepted. Add to these files, and never change one.

bundled_suite.tar.gz   its suite, limits and examples, by `git archive`
own_suite/             a user's suite that it ran, with overrides.toml as --limits
runs/                  the results that it stored of that suite, and their CSV
calibrated.toml        what its `calibrate` wrote
python.json, commands.json.gz   what surface.py printed there
"""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

RELEASED = Path(__file__).parent


def unpack_bundled_suite(folder):
    shutil.unpack_archive(RELEASED / "bundled_suite.tar.gz", folder)
    return folder


def surface_then(part):
    if part == "python":
        return json.loads((RELEASED / "python.json").read_bytes())
    return json.loads(gzip.decompress((RELEASED / "commands.json.gz").read_bytes()))


def surface_now(part):
    command = [sys.executable, RELEASED / "surface.py", part]
    return json.loads(subprocess.check_output(command, cwd=RELEASED.parents[1]))
