"""Tell whether two files hold the same program, whenever and wherever each was built.

In doubt they differ: the gate then measures both, which costs only time.
"""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_ELF = b"\x7fELF"
_LOADED, _EXECUTABLE = 0x2, 0x4  # flags of a section
_TEXT = re.compile(rb"[\t\n\x20-\x7e\x80-\xf4]{5,}(?=\0)")
_STAMP = re.compile(
    rb"""
      (?<![\w.]) (\.\.)? /(?!dev/|proc/|sys/) [^\s/]+ / \S*        # a path
    | \b (Mon|Tue|Wed|Thu|Fri|Sat|Sun) \b                          # the parts of a date
    | \b (\d\d?\ )? (Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \ +\d+ (\ \d{4})?
    | \b \d{4}-\d\d-\d\d T? | (?<!:) \d\d:\d\d:\d\d (?!:) (\ [A-Z]+\ \d{4})?
    | (?<![\d.]) \d+\.\d+\.\d+ (?!\.?\d) ([-+~][\w.+~-]*)?         # a version, but no IP address
    | \b g? (?=\d*[a-f]) (?=[a-f]*\d) [0-9a-f]{7,} \b              # a commit
    | \#\d+ (?=\ SMP) | srcversion=\w+                             # a kernel's build and sources
    """,
    re.VERBOSE,
)


class Program(NamedTuple):
    """This is the content of a program, or of a file that a program reads."""

    content: bytes
    home: Path | None = None
    """This is the folder that it was built or installed in, which its content may name."""


class _Section(NamedTuple):
    """This is one section of an ELF file."""

    name: str
    is_code: bool
    content: bytes


def is_compiled(file: Path) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as opened:
            return opened.read(len(_ELF)) == _ELF
    except OSError:
        return False


def are_alike(first: Program, second: Program) -> bool:
    """Compare compiled programs by what is loaded of them, and other files by all their bytes."""
    if _without_home(first.content, first.home) == _without_home(second.content, second.home):
        return True
    first_sections, second_sections = _sections(first.content), _sections(second.content)
    if not first_sections or _code(first_sections) != _code(second_sections):
        return False
    return _data(first_sections, first.home) == _data(second_sections, second.home)


def _sections(content: bytes) -> list[_Section]:
    """Return the sections that decide what an ELF file does. Any other file has none."""
    # elftools is slow to import, and most runs compare no programs.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(io.BytesIO(content))
        sections = list(elf.iter_sections())
        kept = []
        for section in sections:
            kind, flags = section["sh_type"], section["sh_flags"]
            # Notes hold the build id, and the tables for unwinding follow from the code.
            is_derived = kind == "SHT_NOTE" or "eh_frame" in section.name
            matters = bool(flags & _LOADED) and not is_derived
            if elf["e_type"] == "ET_REL":  # a kernel module, whose calls are yet to be linked
                matters |= kind == "SHT_SYMTAB" or section.name == ".strtab"
                if kind == "SHT_RELA":
                    matters = bool(sections[section["sh_info"]]["sh_flags"] & _LOADED)
            if matters:
                kept.append(_Section(section.name, bool(flags & _EXECUTABLE), section.data()))
        return kept
    except ELFError:
        return []


def _code(sections: Sequence[_Section]) -> list[_Section]:
    return [section for section in sections if section.is_code]


def _data(sections: Sequence[_Section], home: Path | None) -> list[tuple[str, bytes]]:
    """Return the sections that hold no code, without what a build stamps into their strings."""
    return [
        (section.name, _TEXT.sub(_unstamped, _without_home(section.content, home)))
        for section in sections
        if not section.is_code
    ]


def _unstamped(text: re.Match[bytes]) -> bytes:
    return _STAMP.sub(b"<stamp>", text[0])


def _without_home(content: bytes, home: Path | None) -> bytes:
    return content.replace(os.fsencode(home), b"/the/home") if home else content
