"""The user who typed the command, also if that was through sudo."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fabricbench.host.cache import cache_home


@dataclass(frozen=True)
class Caller:
    account: pwd.struct_passwd | None
    """None if it is the user that we run as."""

    @property
    def cache(self) -> Path:
        """One that this user can write, which root's is not."""
        if not self.account:
            return cache_home()
        home = os.environ.get("XDG_CACHE_HOME") or Path(self.account.pw_dir, ".cache")
        return Path(home).resolve() / "fabricbench"

    def running(self, **variables: str) -> dict[str, Any]:
        """The options with which `subprocess` starts a program as that user."""
        # Within a hook, these would lead git to the user's own index and work tree.
        own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        environment = {k: value for k, value in os.environ.items() if k not in own} | variables
        if not (account := self.account):
            return {"env": environment}
        names = dict.fromkeys(("USER", "LOGNAME"), account.pw_name)
        return {
            "env": environment | names | {"HOME": account.pw_dir},
            "user": account.pw_uid,
            "group": account.pw_gid,
            "extra_groups": os.getgrouplist(account.pw_name, account.pw_gid),
        }


def caller() -> Caller:
    number = int(os.environ.get("SUDO_UID") or 0)
    if os.geteuid() or not number:
        return Caller(None)
    try:
        return Caller(pwd.getpwuid(number))
    except KeyError:  # sudo takes a bare number too
        group = int(os.environ.get("SUDO_GID") or number)
        return Caller(pwd.struct_passwd((str(number), "", number, group, "", "/", "")))
