"""Run git as the user, and apply git's rule for whose files may be trusted."""

import os
import subprocess
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.caller import Caller, callers
from fabricbench.host.disk import lack_of_room_in
from fabricbench.host.programs import require
from fabricbench.model.text import printable, redacted

# A repository's own configuration cannot vouch for that repository.
_PROTECTED_SCOPES = ("system", "global", "command")


def git(user: Caller, folder: Path, *arguments: str, stdin: str = "", **variables: str) -> str:
    """Return what git prints. A failure raises BadInput with its cause, in one line."""
    # Without that option, `status` would refresh the index.
    command = [require("git"), "--no-optional-locks", "-C", str(folder), *arguments]
    done = subprocess.run(
        command, input=stdin.encode(), capture_output=True, check=False, **user.running(**variables)
    )
    if done.returncode:
        complaint = redacted(printable(os.fsdecode(done.stderr))).strip()
        cause = lack_of_room_in(complaint) or complaint.partition("\n")[0].removeprefix("fatal: ")
        raise BadInput(f"git, in {folder}: {cause}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def is_our_user(owner: int) -> bool:
    """Tell whether that user runs us, or has called sudo to do so."""
    under_sudo = {user.account.pw_uid for user in callers() if user.account}
    return owner == os.geteuid() or owner in under_sudo


def is_safe_directory(folder: Path) -> bool:
    """Tell whether git's `safe.directory` vouches for a folder that another user owns."""
    for user in callers():
        is_safe = False
        for entry in _safe_directories(user):
            if not entry:  # an empty entry clears those before it
                is_safe = False
            elif _covers(entry, folder):
                is_safe = True
        if is_safe:
            return True
    return False


def _covers(entry: str, folder: Path) -> bool:
    """Tell whether an entry of `safe.directory` names a folder, perhaps by a final star."""
    if entry == "*":
        return True
    if entry.endswith("/*"):
        return Path(entry.removesuffix("*")).resolve() in folder.parents
    return Path(entry).is_absolute() and Path(entry).resolve() == folder


def _safe_directories(user: Caller) -> list[str]:
    """Return the user's entries of `safe.directory`, in git's order."""
    options = "--show-scope", "--null", "--path", "--get-all"
    try:
        fields = git(user, Path("/"), "config", *options, "safe.directory").split("\0")
    except (BadInput, MissingPrerequisite):  # git fails if there is none
        return []
    scopes_and_entries = zip(fields[::2], fields[1::2], strict=False)
    return [entry for scope, entry in scopes_and_entries if scope in _PROTECTED_SCOPES]
