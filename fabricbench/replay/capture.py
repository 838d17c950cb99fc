"""Read a live host with the tools of OVS and OVN. Every command here only reads."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fabricbench.errors import BadInput, FabricError
from fabricbench.model.captured import Key
from fabricbench.replay import northbound
from fabricbench.replay.listings import ROOT, Listings, Row
from fabricbench.replay.switch import for_a_capture

Ask = Callable[[list[str]], bytes]
"""Such a function runs a command on the host, and returns its output."""

_TIMEOUT_OPTION = "--timeout=120"
_OPENFLOW_VERSIONS = ",".join(f"OpenFlow1{minor}" for minor in range(6))
_USUAL_SOCKETS = ("/run/ovn/ovnnb_db.sock", "/run/openvswitch/ovnnb_db.sock")


class Capture:
    """A capture collects a host's dumps in `files`, ready to be written to an archive."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.files: dict[str, bytes] = {}
        self.withheld: set[Key] = set()
        """The values of these keys were kept out of `files`."""
        self._listings = Listings()

    @property
    def runs_ovn(self) -> bool:
        return "ovn-remote" in self._listings.tables[ROOT][""].pairs("external_ids")

    def take_switch(self) -> None:
        """Read the switch's database, and the rules of each bridge."""
        command = ["ovs-vsctl", "--timeout=10"]
        for table in self._listings.tables:
            command += ["--", "list", table]
        printed = self._ask(command).decode(errors="replace")
        self._listings.read("ovs-vsctl", enumerate(map(str.strip, printed.split("\n")), 1))
        bridges = self._listings.tables["Bridge"]
        if not bridges:
            raise FabricError("the host's Open vSwitch has no bridge")
        self.files["switch.txt"] = "\n".join(self._lines_of_rows()).encode()
        options = [_TIMEOUT_OPTION, f"--protocols={_OPENFLOW_VERSIONS}", "--no-names"]
        for number, (name, row) in enumerate(bridges.items()):
            for kind in _kinds_to_dump(row):
                dump = self._ask(["ovs-ofctl", *options, "--", f"dump-{kind}", name])
                heading = f"$ ovs-ofctl dump-{kind} {name}\n".encode()
                self.files[f"bridge{number}.{kind}"] = heading + dump

    def take_northbound(self, source: str | None, is_local: bool, tls: Sequence[str]) -> bool:
        """Read OVN's northbound database, and return whether one was found.

        `source` is a remote of ovsdb(7), which the host reaches, or a file here. `tls` has the
        options of ovsdb-client that an `ssl:` remote needs.
        """
        if source and not source.startswith(("unix:", "tcp:", "ssl:")):
            try:
                saved = Path(source).read_bytes()
            except OSError as error:
                raise BadInput(f"--northbound: {source}: {error.strerror}") from None
            self._keep_northbound(source, saved)
            return True
        remotes = [source] if source else self._usual_remotes(is_local)
        options = [_TIMEOUT_OPTION, "--no-leader-only", *tls]
        for remote in remotes:
            try:
                saved = self._ask(
                    ["ovsdb-client", *options, "--", "backup", remote, northbound.NAME]
                )
            except FabricError:
                if source:
                    raise
            else:
                self._keep_northbound(remote, saved)
                return True
        return False

    def _usual_remotes(self, is_local: bool) -> list[str]:
        """Return the places where a host with OVN may reach its northbound database."""
        if not self.runs_ovn:
            return []
        remotes = [
            os.environ.get("OVN_NB_DB") if is_local else None,
            *(f"unix:{path}" for path in _USUAL_SOCKETS),
            self._listings.tables[ROOT][""].pairs("external_ids").get("ovn-nb"),
        ]
        return [remote for remote in remotes if remote]

    def _keep_northbound(self, source: str, saved: bytes) -> None:
        database = northbound.read_northbound(source, saved)
        self.files["northbound.db"] = northbound.text_of(database).encode()
        self.withheld |= database.withheld

    def _lines_of_rows(self) -> Iterator[str]:
        """Yield the switch's rows as `ovs-vsctl list` prints them, with only what a twin needs."""
        for table, rows in self._listings.tables.items():
            for row in rows.values():
                columns, withheld = for_a_capture(table, row)
                self.withheld.update(withheld)
                yield from (f"{column} : {value}" for column, value in columns.items())
                yield ""


def _kinds_to_dump(bridge: Row) -> list[str]:
    """Return what to dump of a bridge. Meters need OpenFlow 1.3, which it allows by default."""
    kinds = ["flows", "groups", "tlv-map"]
    protocols = "".join(bridge.atoms("protocols"))
    if not protocols or re.search("1[345]", protocols):
        kinds.append("meters")
    return kinds
