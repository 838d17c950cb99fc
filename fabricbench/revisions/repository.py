"""The user's git repository. Nothing here writes to it."""

import hashlib
import shutil
import stat
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.caller import Caller, callers
from fabricbench.model.secrets import redacted_prose
from fabricbench.model.text import printable
from fabricbench.revisions.git import git

SCHEME = "git:"
WORKING_TREE = "."
_LOCAL_MAINS = ("main", "master")
_PUSHED_MAINS = (
    *("main@{upstream}", "master@{upstream}"),
    *("origin/HEAD", "origin/main", "origin/master"),
)
_SUBMODULE = "160000 "  # the mode with which `git ls-tree` begins such an entry
# `git ls-files -v` gives these tags to files marked assume-unchanged or skip-worktree.
_TAGS_OF_UNWATCHED_FILES = ("h", "s", "S")
# A folder with both names of a pair holds the results of a run, or of a bisection.
_SIGNS_OF_RESULTS = (("results.json", "logs"), ("step-1.log", "step-1"))


@dataclass(frozen=True)
class Revision:
    """A commit, or the working tree: its commit with the changes that are not committed."""

    repository: "Repository"
    commit: str
    changed: tuple[str, ...] = ()
    """The files in which the working tree differs from the commit."""
    is_working_tree: bool = False

    def __str__(self) -> str:
        subject = self.repository.git(
            "log", "-1", "--no-show-signature", "--format=%s", self.commit
        )
        text = f'{self.commit[:12]} ("{redacted_prose(printable(subject))}")'
        return f"{text} with uncommitted changes" if self.changed else text

    @property
    def fingerprint(self) -> str:
        """A digest that changes with any of the revision's files, also those of a submodule."""
        changes = [(name, _state(self.repository.path / name)) for name in self.changed]
        submodules = [(name, revision.fingerprint) for name, revision in self._submodules()]
        return hashlib.sha256(ascii((self.commit, changes, submodules)).encode()).hexdigest()

    def text_of(self, place: Path) -> str | None:
        """Return the text of a file as it was committed, or None if it is absent or changed."""
        if str(place) in self.changed:
            return None
        try:
            return self.repository.git("cat-file", "blob", f"{self.commit}:{place}")
        except BadInput:
            return None

    def copy_to(self, tree: Path) -> None:
        """Make a new repository with only this commit, since builds ask git for their files."""
        user = self.repository.user
        hash_format = self.repository.git("rev-parse", "--show-object-format")
        self.repository.git("init", "--quiet", f"--object-format={hash_format}", str(tree))
        self._copy_objects(tree / ".git/objects")
        (tree / ".git/shallow").write_text(f"{self.commit}\n")
        user.take(tree / ".git/shallow")
        git(user, tree, "checkout", "--quiet", "--detach", self.commit)
        if self.changed:
            self._copy_changes(tree)
        for name, revision in self._submodules():
            revision.copy_to(tree / name)

    def _copy_changes(self, tree: Path) -> None:
        """Give a checkout of the commit the working tree's changes. No link is written through."""
        source, user = self.repository.path, self.repository.user
        for name in self.changed:  # sorted, so a link goes before what would lie beyond it
            if not is_beyond_a_link(tree, name) and _state(tree / name):
                (tree / name).unlink()
        for name in self.changed:
            if _state(source / name) and not is_beyond_a_link(source, name):
                shutil.rmtree(tree / name, ignore_errors=True)  # a folder has become a file
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, tree / name, follow_symlinks=False)
        user.take(tree)
        # OVS's build fails on a file that only git still lists.
        git(user, tree, "add", "--update")

    def _copy_objects(self, store: Path) -> None:
        """Pack the commit's objects into another repository's store.

        `git fetch` cannot do it: its other end serves nothing that a partial clone lacks, and
        ignores a `safe.directory` that names the checkout. Here the user's repository writes to
        `store` in place of its own, so what it must download lands there too.
        """
        repository = self.repository
        own_store = repository.path / repository.git("rev-parse", "--git-path", "objects")
        quoted = str(own_store).replace("\\", "\\\\").replace('"', '\\"')  # it may hold a colon
        redirected = partial(
            git,
            repository.user,
            repository.path,
            *("--no-replace-objects", "-c", "maintenance.auto=false", "-c", "gc.auto=0"),
            GIT_OBJECT_DIRECTORY=str(store),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"',
        )
        objects = [self.commit, redirected("rev-parse", f"{self.commit}^{{tree}}")]
        for entry in filter(None, redirected("ls-tree", "-rtz", self.commit).split("\0")):
            if not entry.startswith(_SUBMODULE):
                objects.append(_object_of(entry))
        listing = "".join(f"{name}\n" for name in objects)
        redirected("pack-objects", "--quiet", "--window=0", str(store / "pack/pack"), stdin=listing)

    def _submodules(self) -> list[tuple[str, "Revision"]]:
        """Return the submodules that the user has checked out, such as OVN's copy of OVS."""
        repository = self.repository
        if not (repository.path / ".gitmodules").exists():
            return []
        submodules = []
        for entry in repository.git("ls-tree", "-rz", self.commit).split("\0"):
            name = entry.partition("\t")[2]
            if entry.startswith(_SUBMODULE) and (repository.path / name / ".git").exists():
                wanted = WORKING_TREE if self.is_working_tree else _object_of(entry)
                submodule = Repository(repository.path / name, repository.user)
                submodules.append((name, submodule.revision(wanted)))
        return submodules


class EmptyTree(Revision):
    """This revision has no files. A build that succeeds on it takes its sources from elsewhere."""

    def __str__(self) -> str:
        return "an empty tree, which must fail if the build reads its own copy"

    @property
    def fingerprint(self) -> str:
        return "empty"

    def text_of(self, place: Path) -> None:
        return None

    def copy_to(self, tree: Path) -> None:
        tree.mkdir()


@dataclass(frozen=True)
class Repository:
    """A checkout, or a bare repository."""

    path: Path
    user: Caller = field(default_factory=lambda: callers()[0])
    """The user who runs git and the builds, and whose cache keeps them."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        """Return the repository that holds a folder, as the first caller whom git lets into it."""
        refusals = []
        for user in callers():
            try:
                is_bare = git(user, folder, "rev-parse", "--is-bare-repository") == "true"
                top = "--absolute-git-dir" if is_bare else "--show-toplevel"
                return cls(Path(git(user, folder, "rev-parse", top)), user)
            except BadInput as refusal:
                refusals.append(refusal)
        raise BadInput(f"{refusals[0]}; give the repository as --repo")

    def git(self, *arguments: str) -> str:
        return git(self.user, self.path, *arguments)

    def revision(self, name: str) -> Revision:
        """Return the revision that git knows by that name, or the working tree for a dot."""
        if name != WORKING_TREE:
            return Revision(self, self.commit(name))
        changed = tuple(sorted(self._changed_files()))
        return Revision(self, self.commit("HEAD"), changed, is_working_tree=True)

    def commit(self, name: str) -> str:
        """Return the hash of a commit, or refuse its name."""
        commit = self._find_commit(name)
        if not commit:
            raise BadInput(f"{self.path} has no revision {name!r}; `git fetch` may bring it")
        return commit

    def merge_base(self, name: str) -> str:
        """Return the last commit that a revision shares with the main branch, here or upstream."""
        revision = self.revision(name)
        local = list(filter(None, map(self._find_commit, _LOCAL_MAINS)))
        pushed = list(filter(None, map(self._find_commit, _PUSHED_MAINS)))
        if pushed:  # commits on the local main branch itself are new until they are pushed
            local = [main for main in local if not self._contains(main, revision.commit)]
        advice = "name the old side, as in --against ovs=git:HEAD~"
        try:
            base = self.git("merge-base", revision.commit, *local, *pushed)
        except BadInput:
            raise BadInput(
                f"git:{name} shares no commit with a branch main or master, as in a shallow "
                f"clone: {advice}"
            ) from None
        if base == revision.commit and not revision.changed:
            raise BadInput(f"git:{name} has nothing that the main branch lacks: {advice}")
        return base

    def between(self, first: str, last: str) -> list[str]:
        """Return the first commit, the one at which the two fork, and each from there to the last.

        A merge stands for the whole branch that it has merged.
        """
        first, last = self.commit(first), self.commit(last)
        later = self.git("rev-list", "--first-parent", "--reverse", f"{first}..{last}").split()
        fork = self._find_commit(f"{later[0]}^") if later else None
        if fork and fork != first:
            return [first, fork, *later]
        return [first, *later]

    def is_parent(self, commit: str, of: str) -> bool:
        """Tell whether one commit is the first parent of another."""
        return commit == self._find_commit(f"{of}^")

    def merged_by(self, commit: str) -> list[str]:
        """Return the commits of the branch that a merge brought in, from where that forked."""
        parents = self.git("rev-parse", f"{commit}^@").split()
        if len(parents) < 2:
            return []
        mainline, branch = parents[:2]
        try:
            return self.between(self.git("merge-base", mainline, branch), branch)
        except BadInput:  # an unrelated history
            return []

    def _contains(self, branch: str, commit: str) -> bool:
        return not self.git("rev-list", "--max-count=1", f"{branch}..{commit}")

    def _find_commit(self, name: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except BadInput:
            return None

    def _changed_files(self) -> set[str]:
        """Return every file in which the working tree may differ from HEAD."""
        changed = set()
        options = "--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=none"
        for entry in filter(None, self.git("status", "-z", *options).split("\0")):
            status, name = entry[:2], entry[3:]
            # Our own results are no change, or each run would change the tree for the next.
            if not (status == "??" and self._is_a_result(name)):
                changed.add(name)
        # git does not look at files that are marked as unchanged.
        for entry in self.git("ls-files", "-vz").split("\0"):
            tag, _, name = entry.partition(" ")
            if tag in _TAGS_OF_UNWATCHED_FILES and _state(self.path / name):
                changed.add(name)
        # Nor does it look into another repository, which it lists as a folder.
        for folder in [name for name in changed if name.endswith("/")]:
            for path in (self.path / folder).rglob("*"):
                inner = path.relative_to(self.path)
                if ".git" not in inner.parts:
                    changed.add(str(inner))
        return changed

    def _is_a_result(self, name: str) -> bool:
        """Tell whether a file lies in one of fabricbench's results folders."""
        for folder in _folders_above(self.path, name):
            for one, other in _SIGNS_OF_RESULTS:
                if (folder / one).exists() and (folder / other).exists():
                    return True
        return False


def is_beyond_a_link(root: Path, name: str) -> bool:
    """Tell whether the way from a root to a file leads through a symbolic link."""
    return any(folder.is_symlink() for folder in _folders_above(root, name))


def _folders_above(root: Path, name: str) -> list[Path]:
    """Return the folders between a root and one of its files, without that root."""
    return [root / folder for folder in Path(name).parents[:-1]]


def _object_of(tree_entry: str) -> str:
    """Return the hash in a line of `git ls-tree`, which follows its mode and its type."""
    return tree_entry.split()[2]


def _state(path: Path) -> str:
    """Return a text that changes whenever a file does. A missing file or a folder gives none."""
    if path.is_symlink():
        return f"link {path.readlink()}"
    if not path.is_file():
        return ""
    executable_bit = path.stat().st_mode & stat.S_IXUSR
    with path.open("rb") as file:
        return f"{executable_bit} {hashlib.file_digest(file, 'sha256').hexdigest()}"
