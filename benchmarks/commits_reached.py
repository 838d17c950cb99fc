"""Show in what share of the commits of OVS a gate has run no changed line.

usage: .venv/bin/python -m benchmarks.commits_reached PREFIX REPOSITORY OLD NEW

Run benchmarks.code_reached on PREFIX first, which must be built from the revision NEW. A commit
after OLD counts if a line that it wrote is still there, and has code in one of the two daemons.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.marks import Line, lines_of, short_name
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.programs import output_of

# With -s, a line of git blame starts with its commit, or with ^ if that is older than the range.
_BLAMED = re.compile(r"^([0-9a-f]+) .*?(\d+)\) ", re.MULTILINE)


def main() -> int:
    prefix, repository, old, new = sys.argv[1:]
    ovs = find_ovs(Path(prefix))
    has_run: dict[Line, bool] = defaultdict(bool)
    for program in (ovs.switch, ovs.server):
        for line, is_marked in lines_of(program, only_first_of_blocks=False):
            has_run[line] |= is_marked

    def git(*arguments: str) -> str:
        return output_of("git", "-C", repository, *arguments).decode(errors="replace")

    files_with_code = {line.file for line in has_run}
    is_reached: dict[str, bool] = defaultdict(bool)
    for path in git("diff", "--name-only", "--diff-filter=d", old, new).splitlines():
        if short_name(path) not in files_with_code:
            continue
        for commit, number in _BLAMED.findall(git("blame", "-sl", f"{old}..{new}", "--", path)):
            line = Line(short_name(path), int(number))
            if line in has_run:
                is_reached[commit] |= has_run[line]
    missed = list(is_reached.values()).count(False)
    print(f"No changed line ran in {missed} of {len(is_reached)}: {missed / len(is_reached):.1%}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
