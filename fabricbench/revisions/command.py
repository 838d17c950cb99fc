"""The user's build command, and how it is made to run from the copy of a revision."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.program_contents import is_compiled
from fabricbench.revisions.repository import Revision, is_beyond_a_link


@dataclass(frozen=True)
class BuildCommand:
    """The value of --build."""

    words: tuple[str, ...]
    """A script that was found on this machine is named by its absolute path."""

    def contents(self, revision: Revision) -> list[str]:
        """Return the text of each file that the command names, as a build would read it."""
        checkout = revision.repository.path
        texts = []
        for path in filter(None, self._paths()):
            place = _place_in(checkout, path)
            stays_inside = Path(os.path.realpath(path)).is_relative_to(checkout)
            committed = revision.text_of(place) if place and stays_inside else None
            if committed is not None:
                texts.append(committed)
            elif os.path.isfile(path):  # noqa: PTH113 (pathlib's raises on a long word)
                texts.append(_content_of(path))
        return texts

    def moved_to(self, tree: Path, revision: Revision) -> list[str]:
        """Return the words, with each path into the user's checkout leading into `tree`.

        So a revision is built by its own script, and a script that goes to its own folder stays
        in the copy. A revision that lacks the script is lent the checkout's.
        """
        words = []
        for word, path in zip(self.words, self._paths(), strict=True):
            place = _place_in(revision.repository.path, path) if path else None
            if not (path and place):
                words.append(word)
                continue
            is_missing = not os.path.lexists(tree / place)
            if is_missing and path.is_file() and not is_beyond_a_link(tree, str(place)):
                (tree / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, tree / place)
            words.append(str(tree / place))
        return words

    def _paths(self) -> list[Path | None]:
        """Return each word's absolute path, or None for one that is relative or is no path."""
        program, *arguments = self.words
        if "/" not in program:
            program = shutil.which(program) or program
        return [Path(word) if word.startswith("/") else None for word in (program, *arguments)]


def _content_of(file: Path) -> str:
    """Return a file's text, or the digest of a compiled program."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise BadInput(f"--build: cannot read {file}: {error.strerror}") from None
    return hashlib.sha256(content).hexdigest() if is_compiled(file) else os.fsdecode(content)


def _place_in(checkout: Path, path: Path) -> Path | None:
    """Return where a path lies in the checkout. A compiled tool there is run where it is."""
    if is_compiled(path):
        return None
    # A link in the checkout is the revision's own. One outside it may lead in.
    for real in (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))):
        if real.is_relative_to(checkout) and ".." not in real.parts:
            return real.relative_to(checkout)
    return None
