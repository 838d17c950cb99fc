"""Show what share of the lines of ovs-vswitchd and ovsdb-server a gate runs.

usage: .venv/bin/python -m benchmarks.code_reached PREFIX [OPTION...]

The daemons under PREFIX must be position-independent, and have code_reached.c linked in. Compile
them with `-g -O2 -fno-optimize-sibling-calls -fsanitize-coverage=trace-pc`. Without the third
flag, a function's last block jumps to the recording hook, and is taken for a line of its caller.
A line counts if it starts a basic block, even where nothing in the daemons calls its function.
The options go to `fabricbench gate`.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from benchmarks.marks import lines_of, marks_of
from fabricbench.host.ovs_installation import find_ovs

_MOST_FILES = 40


def main() -> int:
    prefix, *options = sys.argv[1:]
    ovs = find_ovs(Path(prefix))
    programs = ovs.switch, ovs.server
    for program in programs:
        marks_of(program).write_bytes(bytes(program.stat().st_size))
    gate = [sys.executable, "-m", "fabricbench", "gate", f"--ovs={prefix}", "--against=self"]
    status = subprocess.run([*gate, "--keep-going", *options], check=False).returncode

    lines, reached = set(), set()
    for program in programs:
        for line, has_run in lines_of(program, only_first_of_blocks=True):
            lines.add(line)
            if has_run:
                reached.add(line)
    missed = Counter(line.file for line in lines - reached)
    of_file = Counter(line.file for line in lines)
    rows = [(name, of_file[name], count) for name, count in missed.most_common(_MOST_FILES)]
    print(tabulate(rows, ["File", "Lines", "Not run"]))
    print(
        f"The gate ran {len(reached):,} of {len(lines):,} lines: {len(reached) / len(lines):.1%}."
    )
    return status


if __name__ == "__main__":
    sys.exit(main())
