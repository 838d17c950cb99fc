"""The user's git repository. Nothing here writes to it."""

import hashlib
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.caller import Caller, callers
from fabricbench.model.secrets import redacted_prose
from fabricbench.model.text import printable
from fabricbench.revisions.git import git

SCHEME, WORKING_TREE = "git:", "."
_LOCAL_MAINS = ("main", "master")
_PUSHED_MAINS = (
    *("main@{upstream}", "master@{upstream}"),
    *("origin/HEAD", "origin/main", "origin/master"),
)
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
        return f'{self.commit[:12]} ("{redacted_prose(printable(subject))}"){changes}'

    @property
    def fingerprint(self) -> str:
        changes = [(each, _state(self.repository.path / each)) for each in self.changed]
        parts = self.commit, changes, [(k, own.fingerprint) for k, own in self._submodules()]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def text_of(self, place: Path) -> str | None:
        """Return the text of a file as it was committed, or None if it is absent or changed."""
        if str(place) in self.changed:
            return None
        try:
            return self.repository.git("cat-file", "blob", f"{self.commit}:{place}")
        except BadInput:
            return None

    def copy_to(self, tree: Path) -> None:
        """A repository of its own, with that one commit, since builds ask git for their files."""
        source, user = self.repository.path, self.repository.user
        hashes = self.repository.git("rev-parse", "--show-object-format")
        self.repository.git("init", "--quiet", f"--object-format={hashes}", str(tree))
        self._copy_objects(tree / ".git/objects")
        (tree / ".git/shallow").write_text(f"{self.commit}\n")
        user.take(tree / ".git/shallow")
        git(user, tree, "checkout", "--quiet", "--detach", self.commit)
        for name in self.changed:  # sorted, so a link goes before what would lie beyond it
            if not is_beyond_a_link(tree, name) and _state(tree / name):
                (tree / name).unlink()
        for name in self.changed:
            if _state(source / name) and not is_beyond_a_link(source, name):
                shutil.rmtree(tree / name, ignore_errors=True)  # a folder has become a file
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, tree / name, follow_symlinks=False)
        if self.changed:
            user.take(tree)
            # OVS's build fails on a file that only git still lists.
            git(user, tree, "add", "--update")
        for name, revision in self._submodules():
            revision.copy_to(tree / name)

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
                objects.append(entry.split()[2])
        listing = "".join(f"{name}\n" for name in objects)
        redirected("pack-objects", "--quiet", "--window=0", str(store / "pack/pack"), stdin=listing)

    def _submodules(self) -> list[tuple[str, "Revision"]]:
        """Those that the user has checked out, as OVN's copy of OVS."""
        repository, found = self.repository, []
        if not (repository.path / ".gitmodules").exists():
            return []
        for entry in repository.git("ls-tree", "-rz", self.commit).split("\0"):
            about, _, name = entry.partition("\t")
            if about.startswith(_SUBMODULE) and (repository.path / name / ".git").exists():
                wanted = WORKING_TREE if self.is_working_tree else about.split()[2]
                submodule = Repository(repository.path / name, repository.user)
                found.append((name, submodule.revision(wanted)))
        return found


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
    path: Path
    user: Caller = field(default_factory=lambda: callers()[0])
    """Who runs git and the builds, and whose cache keeps them."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        """Its user is the first of our callers whom git lets into it."""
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
        """Return where it left the main branch, here or upstream, whichever has more of it."""
        own = self.revision(name)
        local = list(filter(None, map(self._commit, _LOCAL_MAINS)))
        pushed = list(filter(None, map(self._commit, _PUSHED_MAINS)))
        if pushed:  # commits on the local main branch itself are new until they are pushed
            local = [main for main in local if not self._has(main, own.commit)]
        mains = [*local, *pushed]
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

    def _has(self, branch: str, commit: str) -> bool:
        return not self.git("rev-list", "--max-count=1", f"{branch}..{commit}")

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


def is_beyond_a_link(root: Path, name: str) -> bool:
    return any((root / each).is_symlink() for each in Path(name).parents[:-1])


def _state(path: Path) -> str:
    """Empty for what is gone, and for a folder."""
    if path.is_symlink():
        return f"link {path.readlink()}"
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_mode & 0o100} {hashlib.file_digest(file, 'sha256').hexdigest()}"
