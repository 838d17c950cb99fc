"""Read the marks that code_reached.c leaves beside a program, as lines of its source."""

import re
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fabricbench.host.programs import output_of, require

# These are for the kernel datapath, offloads, DPDK and AF_XDP.
_NOT_COUNTED = re.compile(r"dpif-netlink|netlink-conntrack|offload|dpdk|afxdp|/tc\.c|avx512")
_INSTRUCTION = re.compile(rb"^ *([0-9a-f]+):\t(.*)", re.MULTILINE)


class Line(NamedTuple):
    file: str
    """The file's name, after that of its folder."""
    number: int


class Instruction(NamedTuple):
    offset: int
    mark: int
    """The place of the mark of its basic block."""

    @property
    def starts_its_block(self) -> bool:
        return self.offset < self.mark


def marks_of(program: Path) -> Path:
    return Path(f"{program}.reached")


def short_name(path: str) -> str:
    return "/".join(Path(path).parts[-2:])


def lines_of(program: Path, only_first_of_blocks: bool) -> Iterator[tuple[Line, bool]]:
    """Yield the line of each instruction, and whether that has run."""
    instructions = [
        each for each in _instructions(program) if each.starts_its_block or not only_first_of_blocks
    ]
    places = subprocess.run(
        [require("addr2line"), f"--exe={program}"],
        input="".join(f"{each.offset:x}\n" for each in instructions),
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    marked = marks_of(program).read_bytes()
    for instruction, place in zip(instructions, places, strict=True):
        path, _, number = place.split()[0].partition(":")
        if number.isdigit() and not _NOT_COUNTED.search(path):
            yield Line(short_name(path), int(number)), bool(marked[instruction.mark])


def _instructions(program: Path) -> Iterator[Instruction]:
    """Yield the instructions. A block starts with a call, whose return address is its mark."""
    listing = output_of("objdump", "--disassemble", "--no-show-raw-insn", program)
    for function in listing.split(b"\n\n"):
        mark = 0
        for (address, text), (next_address, _) in pairwise(_INSTRUCTION.findall(function)):
            if text.startswith(b"call") and text.endswith(b"<__sanitizer_cov_trace_pc>"):
                mark = int(next_address, 16)
            if mark:
                yield Instruction(int(address, 16), mark)
