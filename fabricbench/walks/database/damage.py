"""Give a server damaged files of each kind, as a full disk or a crash leaves them."""

from collections.abc import Iterator

from fabricbench.model.scripts import Script, Step
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.servers import STANDALONE, server
from fabricbench.walks.steps import appctl, in_part, tool

_DAMAGES = (
    *(f"head -c {kept}" for kept in (0, 20, 100, 300)),
    *(f"head -c -{lost}" for lost in (1, 30, 200)),
    *(f"sed {line}d" for line in range(1, 6)),
    *(f"sed {line}s/a/b/" for line in (2, 4, 6)),
    "sed p",
    "cat",
)
"""Each of these commands prints a file with a damage. A record has two lines."""

_REMOVING = appctl(f"-t main ovsdb-server/remove-db {schema.NAME}")


def _steps() -> Iterator[Step]:
    writing = work.on_parent("update", row={"one_integer": "#$n"})
    yield tool(f"ovsdb-tool create-cluster member.db {schema.FILE} unix:member.raft")
    yield server("member")
    yield work.client("member", "wait", f"{schema.NAME} connected")
    for name in ("main", "member"):
        yield from (work.standing(name), work.send(name, writing, times=3))
    yield from (appctl("-t member exit"), _REMOVING)
    for file in ("main.db", "member.db"):
        for damage in _DAMAGES:
            steps = (
                tool(f"{damage} {file}", output_file="damaged.db"),
                appctl("-t main ovsdb-server/add-db damaged.db"),
                appctl("-t main ovsdb-server/list-dbs"),
                _REMOVING,
            )
            yield from in_part(f"{damage} {file}", steps)


DAMAGE = Script("damaged files", STANDALONE, tuple(_steps()))
