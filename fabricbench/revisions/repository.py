"""The user's git repository. Nothing here writes to it."""

import hashlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.caller import caller
from fabricbench.host.ownership import give_to_user
from fabricbench.host.programs import require
from fabricbench.model.text import printable

SCHEME, WORKING_TREE = "git:", "."
_MAIN_BRANCHES = ("main", "master", "origin/HEAD", "origin/main", "origin/master")
_SUBMODULE = "160000 "


@dataclass(frozen=True)
class Revision:
    repository: "Repository"
    commit: str
    changed: tuple[str, ...] = ()
    """The files in which the working tree differs from it."""
    is_working_tree: bool = False

    def __str__(self) -> str:
        subject = self.repository.git(
            "log", "-1", "--no-show-signature", "--format=%s", self.commit
        )
        changes = " with uncommitted changes" * bool(self.changed)
        return f'{self.commit[:12]} ("{printable(subject)}"){changes}'

    @property
    def fingerprint(self) -> str:
        changes = [(each, _state(self.repository.path / each)) for each in self.changed]
        parts = self.commit, changes, [(k, own.fingerprint) for k, own in self._submodules()]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def copy_to(self, tree: Path) -> None:
        """A repository of its own, with that one commit, since builds ask git for their files."""
        source = self.repository.path
        _git(source, "init", "--quiet", str(tree))
        _git(tree, "fetch", "--quiet", "--depth=1", "--no-tags", str(source), self.commit)
        _git(tree, "checkout", "--quiet", "--detach", self.commit)
        for name in self.changed:  # sorted, so a link goes before what would lie beyond it
            if not _is_beyond_a_link(tree, name) and _state(tree / name):
                (tree / name).unlink()
        for name in self.changed:
            if _state(source / name) and not _is_beyond_a_link(source, name):
                shutil.rmtree(tree / name, ignore_errors=True)  # a folder has become a file
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, tree / name, follow_symlinks=False)
        if self.changed:
            give_to_user(tree)
            _git(tree, "add", "--update")  # OVS's build fails on a file that only git still lists
        for name, revision in self._submodules():
            revision.copy_to(tree / name)

    def _submodules(self) -> list[tuple[str, "Revision"]]:
        """Those that the user has checked out, as OVN's copy of OVS."""
        repository, found = self.repository, []
        if not (repository.path / ".gitmodules").exists():
            return []
        for entry in repository.git("ls-tree", "-rz", self.commit).split("\0"):
            about, _, name = entry.partition("\t")
            if about.startswith(_SUBMODULE) and (repository.path / name / ".git").exists():
                wanted = WORKING_TREE if self.is_working_tree else about.split()[2]
                found.append((name, Repository(repository.path / name).revision(wanted)))
        return found


@dataclass(frozen=True)
class Repository:
    path: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        try:
            is_bare = _git(folder, "rev-parse", "--is-bare-repository") == "true"
            top = "--absolute-git-dir" if is_bare else "--show-toplevel"
            return cls(Path(_git(folder, "rev-parse", top)))
        except BadInput as error:
            raise BadInput(f"{error}; give the repository as --repo") from None

    def git(self, *arguments: str) -> str:
        return _git(self.path, *arguments)

    def revision(self, name: str) -> Revision:
        if name != WORKING_TREE:
            return Revision(self, self.commit(name))
        listing = (
            "--porcelain",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=none",
        )
        entries = filter(None, self.git("status", "-z", *listing).split("\0"))
        changed = {k[3:] for k in entries if not (k.startswith("??") and self._is_a_result(k[3:]))}
        # git does not look at those that are marked as unchanged, or into another repository.
        marked = (
            k[2:] for k in self.git("ls-files", "-vz").split("\0") if k[:1] in ("h", "s", "S")
        )
        changed |= {each for each in marked if _state(self.path / each)}
        for nested in [self.path / each for each in changed if each.endswith("/")]:
            inner = (each.relative_to(self.path) for each in nested.rglob("*"))
            changed |= {str(each) for each in inner if ".git" not in each.parts}
        return Revision(self, self.commit("HEAD"), tuple(sorted(changed)), is_working_tree=True)

    def commit(self, name: str) -> str:
        if not (commit := self._commit(name)):
            raise BadInput(f"{self.path} has no revision {name!r}; `git fetch` may bring it")
        return commit

    def merge_base(self, name: str) -> str:
        """With the main branch, here or upstream, whichever has more of it."""
        own, mains = self.revision(name), list(filter(None, map(self._commit, _MAIN_BRANCHES)))
        advice = "name the old side, as in --against ovs=git:HEAD~"
        try:
            base = self.git("merge-base", own.commit, *mains)
        except BadInput:
            raise BadInput(
                f"git:{name} shares no commit with a branch main or master, as in a shallow "
                f"clone: {advice}"
            ) from None
        if base == own.commit and not own.changed:
            raise BadInput(f"git:{name} has nothing that the main branch lacks: {advice}")
        return base

    def between(self, first: str, last: str) -> list[str]:
        """The first, where the last forked from it, and on to the last. A merge stands for its
        branch."""
        ends = self.commit(first), self.commit(last)
        later = self.git("rev-list", "--first-parent", "--reverse", "..".join(ends)).split()
        fork = self._commit(f"{later[0]}^") if later else ""
        return list(dict.fromkeys(filter(None, (ends[0], fork, *later))))

    def is_parent(self, commit: str, of: str) -> bool:
        return commit == self._commit(f"{of}^")

    def merged_by(self, commit: str) -> list[str]:
        """The branch that it merges, from where that forked."""
        parents = self.git("rev-parse", f"{commit}^@").split()
        try:
            return (
                self.between(self.git("merge-base", *parents[:2]), parents[1])
                if parents[1:]
                else []
            )
        except BadInput:  # an unrelated history
            return []

    def _commit(self, name: str) -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except BadInput:
            return ""

    def _is_a_result(self, name: str) -> bool:
        """Or each run would change the tree for the next."""
        marks = ("results.json", "logs"), ("step-1.log", "step-1")
        folders = (self.path / each for each in Path(name).parents[:-1])
        return any(all((k / each).exists() for each in pair) for k in folders for pair in marks)


def _is_beyond_a_link(root: Path, name: str) -> bool:
    return any((root / each).is_symlink() for each in Path(name).parents[:-1])


def _state(path: Path) -> str:
    """Empty for what is gone, and for a folder."""
    if path.is_symlink():
        return f"link {path.readlink()}"
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_mode & 0o100} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _git(folder: Path, *arguments: str) -> str:
    # Without that option, `status` would refresh the index.
    command = [require("git"), "--no-optional-locks", "-C", str(folder), *arguments]
    done = subprocess.run(command, capture_output=True, check=False, **caller().running())
    if done.returncode:
        complaint = printable(os.fsdecode(done.stderr)).strip().partition("\n")[0]
        raise BadInput(f"git, in {folder}: {complaint.removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout).removesuffix("\n")
