"""The steps that start a database server, alone or as a member of a cluster."""

from collections.abc import Iterator

from fabricbench.model.scripts import Command, Start, Step
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.work import send
from fabricbench.walks.steps import appctl, start, tool


def server(name: str, database: str = "", options: str = "") -> Start:
    """Start a server of the file NAME.db, which listens at NAME.sock."""
    line = f"ovsdb-server {database or f'{name}.db'} --remote=punix:{name}.sock {options}"
    return start(line, name)


def creating(name: str) -> Command:
    return tool(f"ovsdb-tool create {name}.db {schema.FILE}")


STANDALONE = (tool("ip link set lo up"), schema.writing(), creating("main"), server("main"))
RELAYED = (
    *STANDALONE,
    server("relay", f"relay:{schema.NAME}:unix:main.sock"),
    work.client("relay", "wait", f"{schema.NAME} connected"),
)


def status(member: str, until: str) -> Command:
    return appctl(f"-t {member} cluster/status {schema.NAME}", until=until)


def _joining(member: str) -> Iterator[Step]:
    addresses = f"unix:{member}.raft unix:leader.raft"
    yield tool(f"ovsdb-tool join-cluster {member}.db {schema.NAME} {addresses}")
    yield server(member)
    yield status(member, "Status: cluster member")


def rejoining(member: str) -> Iterator[Step]:
    """Start a member again. A write gives it the news sooner than the leader's next heartbeat."""
    yield server(member)
    yield status(member, r"^Connections:.* ->")
    yield send("leader", work.insert("Parent", {"name": f"news $n for {member}"}), times=20)


def cluster(election_timer_ms: int) -> tuple[Step, ...]:
    """Return the steps that start the members `leader`, `follower` and `third`."""
    timer = f"--election-timer={election_timer_ms}"
    return (
        schema.writing(),
        tool(f"ovsdb-tool {timer} create-cluster leader.db {schema.FILE} unix:leader.raft"),
        server("leader"),
        status("leader", "Role: leader"),
        *_joining("follower"),
        *_joining("third"),
    )


CLUSTER = cluster(6000)
"""No election comes by itself within a script, so a slow machine changes no member's role."""
