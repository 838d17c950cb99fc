"""`git:REVISION` as the value of --ovs, --ovn or --kernel, with --repo and --build."""

import os
import re
import shlex
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.programs import require
from fabricbench.model.options import Options
from fabricbench.plugin import option_values as values
from fabricbench.revisions.building import Builder
from fabricbench.revisions.command import BuildCommand
from fabricbench.revisions.repository import SCHEME, EmptyTree, Repository, Revision

PRODUCTS = ("ovs", "ovn", "kernel")
"""The programs that can be built from a revision."""
_USUAL_CACHE_SIZE = "20G"
_SIZE = re.compile(r"(?i)\s*(\d+(?:\.\d+)?)\s*([KMGT])i?B?\s*")
_INTERPRETER = re.compile(r"(ba)?sh|python[\d.]*|perl")
_SHELL_OPERATORS = {"&&", "||", ";", "|"}
_SHELL_SYNTAX = re.compile(r"\$|;\s|^\w+=")  # a variable, a second command or an assignment
_LONGEST_FILE_NAME = 255
_IN_USE = ExitStack()
"""The builds that this process uses, which no other may remove before it ends."""


@dataclass(frozen=True)
class Source:
    """The user's repository, and the means to build its revisions."""

    repository: Repository
    builder: Builder

    def product_of(self, text: str, product: str) -> tuple[str, str]:
        """Build `git:REVISION`, and return the folder of the build and the revision in words."""
        revision = self.repository.revision(text.removeprefix(SCHEME))
        return self._build(revision, product), str(revision)

    def product_of_nothing(self, product: str) -> str:
        """Return the folder of a build that was given no sources."""
        return self._build(EmptyTree(self.repository, commit=""), product)

    def _build(self, revision: Revision, product: str) -> str:
        return str(_IN_USE.enter_context(self.builder.built(revision, product)))


def is_revision(product: str, text: str | None) -> bool:
    return product in PRODUCTS and text is not None and text.startswith(SCHEME)


def names_a_revision(options: Options) -> bool:
    """Tell whether any side or candidate of the run is to be built from git."""
    named = [(product, getattr(options, product)) for product in PRODUCTS]
    for text in (*options.against, *options.candidate):
        key, _, value = text.partition("=")
        named.append((key.strip().lower(), value.strip()))
    return any(is_revision(product, text) for product, text in named)


def read_repository(options: Options) -> Repository:
    try:
        require("git")
    except MissingPrerequisite as error:
        raise BadInput(str(error)) from None
    folder = "." if options.repo is None else options.repo
    return Repository.around(values.read_path("--repo", folder))


def read_source(options: Options) -> Source:
    repository = read_repository(options)
    if not (options.build and options.build.strip()):
        raise BadInput("a revision must be built: give your own script as --build=./my-build.sh")
    most_bytes = _read_cache_bytes(options.cache_size or _USUAL_CACHE_SIZE)
    return Source(repository, Builder(BuildCommand(_read_command(options.build)), most_bytes))


def _read_cache_bytes(text: str) -> int:
    size = _SIZE.fullmatch(text)
    if not size:
        raise BadInput(f"--cache-size={text!r}: write a size such as 500M or 20G")
    number, unit = size.groups()
    bytes_per_unit: int = 1024 ** ("KMGT".index(unit.upper()) + 1)
    return round(float(number) * bytes_per_unit)


def _read_command(text: str) -> tuple[str, ...]:
    """Return the words of --build, with the absolute path of each script that is here."""
    try:
        if values.read_path("--build", text).is_file():  # its name may hold spaces
            return (str(values.read_script("--build", text)),)
        program, *arguments = shlex.split(text)
    except ValueError as error:
        raise BadInput(f"--build: {error}") from None
    arguments = list(map(os.path.expanduser, arguments))
    if _INTERPRETER.fullmatch(program):
        return program, *map(_absolute_if_file, arguments)
    if _SHELL_OPERATORS.intersection(arguments) or _SHELL_SYNTAX.search(text):
        raise BadInput("--build runs one program, without a shell: put the commands in a script")
    if "/" in program and values.read_path("--build", program).exists():
        program = str(values.read_script("--build", program))
    return program, *arguments


def _absolute_if_file(word: str) -> str:
    # A whole script, as after `sh -c`, can be too long to ask the file system about.
    if Path(word[:_LONGEST_FILE_NAME]).is_file():
        return str(Path(word).absolute())
    return word
