"""`git:REVISION` as the value of --ovs, --ovn or --kernel, with --repo and --build."""

import os
import re
import shlex
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.programs import require
from fabricbench.plugin import option_values as values
from fabricbench.revisions.building import Builder
from fabricbench.revisions.command import BuildCommand
from fabricbench.revisions.repository import SCHEME, EmptyTree, Repository, Revision

PRODUCTS = ("ovs", "ovn", "kernel")
OPTIONS = {
    "--repo": ("DIR", "the git repository of git:REVISION (default: the one around here)"),
    "--build": ("COMMAND", "builds a revision in a copy of its tree, and may install into $PREFIX"),
    "--cache-size": ("SIZE", "of the builds that are kept (default: 20G)"),
}
_USUAL_CACHE = "20G"
_IN_USE = ExitStack()
"""The builds that this process uses, which no other may remove before it ends."""


@dataclass(frozen=True)
class Source:
    repository: Repository
    builder: Builder

    def product_of(self, text: str, product: str) -> tuple[str, str]:
        """The folder of that revision's build, and the revision in words."""
        return self._built(self.repository.revision(text.removeprefix(SCHEME)), product)

    def product_of_nothing(self, product: str) -> str:
        """Return the folder of a build that was given no sources."""
        return self._built(EmptyTree(self.repository, commit=""), product)[0]

    def _built(self, revision: Revision, product: str) -> tuple[str, str]:
        return str(_IN_USE.enter_context(self.builder.built(revision, product))), str(revision)


def is_revision(product: str, text: str | None) -> bool:
    return product in PRODUCTS and (text or "").startswith(SCHEME)


def read_repository(given: Namespace) -> Repository:
    try:
        require("git")
    except MissingPrerequisite as error:
        raise BadInput(str(error)) from None
    return Repository.around(values.read_path("--repo", "." if given.repo is None else given.repo))


def read_source(given: Namespace) -> Source:
    repository = read_repository(given)
    if not (given.build or "").strip():
        raise BadInput("a revision must be built: give your own script as --build=./my-build.sh")
    size = re.fullmatch(
        r"(?i)\s*(\d+(?:\.\d+)?)\s*([KMGT])i?B?\s*", given.cache_size or _USUAL_CACHE
    )
    if not size:
        raise BadInput(f"--cache-size={given.cache_size!r}: write a size such as 500M or 20G")
    most_bytes = float(size[1]) * 1024 ** ("KMGT".index(size[2].upper()) + 1)
    return Source(repository, Builder(BuildCommand(_command(given.build)), round(most_bytes)))


def _command(text: str) -> tuple[str, ...]:
    """Return its words, with the absolute path of a script that is here."""
    try:
        is_one = values.read_path("--build", text).is_file()
        program, *arguments = [text] if is_one else shlex.split(text)
    except ValueError as error:
        raise BadInput(f"--build: {error}") from None
    is_interpreter = re.fullmatch(r"(ba)?sh|python[\d.]*|perl", program)
    needs_a_shell = {"&&", "||", ";", "|"}.intersection(arguments) or re.search(
        r"\$|;\s|^\w+=", text
    )
    if needs_a_shell and not (is_one or is_interpreter):
        raise BadInput("--build runs one program, without a shell: put the commands in a script")
    if is_one or ("/" in program and values.read_path("--build", program).exists()):
        program = str(values.read_script("--build", program))
    arguments = list(map(os.path.expanduser, arguments))
    if is_interpreter:
        arguments = [str(Path(k).absolute()) if Path(k[:255]).is_file() else k for k in arguments]
    return program, *arguments
