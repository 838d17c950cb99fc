"""Act as the user who typed the command, also if they typed it through sudo."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fabricbench.host.cache import cache_home
from fabricbench.host.ownership import give_to_user, make_folder

# Within a hook, these would lead git to the user's own index and work tree.
_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class Caller:
    """This is a user on whose behalf we run programs and write files."""

    account: pwd.struct_passwd | None
    """This is None unless the command came through sudo."""

    @property
    def cache(self) -> Path:
        """Return a cache folder that this user can write."""
        if not self.account:
            return cache_home()
        home = os.environ.get("XDG_CACHE_HOME") or Path(self.account.pw_dir, ".cache")
        return Path(home).resolve() / "fabricbench"

    @property
    def environment(self) -> dict[str, str]:
        variables = {
            name: text for name, text in os.environ.items() if name not in _GIT_HOOK_VARIABLES
        }
        if account := self.account:
            variables.update(USER=account.pw_name, LOGNAME=account.pw_name, HOME=account.pw_dir)
        return variables

    def running(self, **variables: str) -> dict[str, Any]:
        """Return the options with which `subprocess` starts a program as this user."""
        options: dict[str, Any] = {"env": self.environment | variables}
        if account := self.account:
            groups = os.getgrouplist(account.pw_name, account.pw_gid)
            options.update(user=account.pw_uid, group=account.pw_gid, extra_groups=groups)
        return options

    def take(self, path: Path) -> None:
        """Make this user the owner of what we have written at `path`."""
        if self._is_another_user:
            give_to_user(path)

    def make_folder(self, folder: Path) -> None:
        """Make the folder and its missing parents, and let this user own them."""
        if self._is_another_user:
            make_folder(folder)
        else:
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def _is_another_user(self) -> bool:
        return self.account is not None and self.account.pw_uid != os.geteuid()


def callers() -> list[Caller]:
    """Return the users for whom we may act, the less privileged first.

    A root shell from `sudo -i` looks like a command under sudo, so root may be the one who typed.
    """
    uid = int(os.environ.get("SUDO_UID") or 0)
    if os.geteuid() != 0 or uid == 0:
        return [Caller(None)]
    try:
        account = pwd.getpwuid(uid)
    except KeyError:  # sudo takes a bare number too
        gid = int(os.environ.get("SUDO_GID") or uid)
        account = pwd.struct_passwd((str(uid), "", uid, gid, "", "/", ""))
    return [Caller(account), Caller(pwd.getpwuid(0))]
