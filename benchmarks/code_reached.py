"""Show what share of the lines of ovs-vswitchd and ovsdb-server a gate runs.

usage: .venv/bin/python -m benchmarks.code_reached PREFIX [OPTION...]

The daemons under PREFIX must be position-independent, have debugging information, be compiled with
-fsanitize-coverage=trace-pc, and have code_reached.c linked in. A line counts if it starts a basic
block. The options go to `fabricbench gate`.
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.programs import output_of, require

# These are for the kernel datapath, offloads, DPDK and AF_XDP.
_NOT_COUNTED = re.compile(r"dpif-netlink|netlink-conntrack|offload|dpdk|afxdp|^tc\.c|avx512")
_CALL = re.compile(rb"<__sanitizer_cov_trace_pc>\n *([0-9a-f]+):")
_MOST_FILES = 40


class Line(NamedTuple):
    file: str
    number: str


def blocks_of(program: Path) -> Iterator[tuple[int, Line]]:
    """Yield the place of each basic block's mark, and its line."""
    listing = output_of("objdump", "--disassemble", "--no-show-raw-insn", program)
    offsets = [int(address, 16) for address in _CALL.findall(listing)]
    places = subprocess.run(
        [require("addr2line"), "--basenames", f"--exe={program}"],
        input="".join(f"{offset - 1:x}\n" for offset in offsets),  # which is in the call itself
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    for offset, place in zip(offsets, places, strict=True):
        yield offset, Line(*place.split()[0].split(":"))


def main() -> int:
    prefix, *options = sys.argv[1:]
    ovs = find_ovs(Path(prefix))
    marks = {program: Path(f"{program}.reached") for program in (ovs.switch, ovs.server)}
    for program, file in marks.items():
        file.write_bytes(bytes(program.stat().st_size))
    gate = [sys.executable, "-m", "fabricbench", "gate", f"--ovs={prefix}", "--against=self"]
    status = subprocess.run([*gate, "--keep-going", *options], check=False).returncode

    lines, reached = set(), set()
    for program, file in marks.items():
        marked = file.read_bytes()
        for offset, line in blocks_of(program):
            if not _NOT_COUNTED.search(line.file):
                lines.add(line)
                if marked[offset]:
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
