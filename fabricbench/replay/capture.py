"""Read a live host with the tools of OVS and OVN. Every command here only reads."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fabricbench.errors import BadInput, FabricError
from fabricbench.model.captured import Key
from fabricbench.replay import northbound
from fabricbench.replay.listings import ROOT, Listings
from fabricbench.replay.switch import for_a_capture

Ask = Callable[[list[str]], bytes]
"""Runs a command on the host, and gives its output."""

_PATIENCE = "--timeout=120"
_VERSIONS = ",".join(f"OpenFlow1{each}" for each in range(6))
_USUAL_SOCKETS = ("/run/ovn/ovnnb_db.sock", "/run/openvswitch/ovnnb_db.sock")


class Capture:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.files: dict[str, bytes] = {}
        self.withheld: set[Key] = set()
        """The keys whose values are not in `files`."""
        self._listings = Listings()

    @property
    def runs_ovn(self) -> bool:
        return "ovn-remote" in self._listings.tables[ROOT][""].pairs("external_ids")

    def take_switch(self) -> None:
        tables = [word for each in self._listings.tables for word in ("--", "list", each)]
        printed = self._ask(["ovs-vsctl", "--timeout=10", *tables]).decode(errors="replace")
        self._listings.read("ovs-vsctl", enumerate(map(str.strip, printed.split("\n")), 1))
        if not self._listings.tables["Bridge"]:
            raise FabricError("the host's Open vSwitch has no bridge")
        self.files["switch.txt"] = "\n".join(self._lines_of_rows()).encode()
        for number, (name, row) in enumerate(self._listings.tables["Bridge"].items()):
            has_meters = re.search("1[345]", "".join(row.atoms("protocols")) or "13")
            for kind in ("flows", "groups", "tlv-map", *["meters"] * bool(has_meters)):
                options = [_PATIENCE, f"--protocols={_VERSIONS}", "--no-names"]
                dump = self._ask(["ovs-ofctl", *options, "--", f"dump-{kind}", name])
                command = f"$ ovs-ofctl dump-{kind} {name}\n".encode()
                self.files[f"bridge{number}.{kind}"] = command + dump

    def take_northbound(self, named: str | None, is_local: bool, tls: Sequence[str]) -> bool:
        """Return whether a database was found.

        `named` is a remote of ovsdb(7), which the host reaches, or a file here. `tls` has the
        options of ovsdb-client that an `ssl:` remote needs.
        """
        if named and not named.startswith(("unix:", "tcp:", "ssl:")):
            try:
                saved = Path(named).read_bytes()
            except OSError as error:
                raise BadInput(f"--northbound: {named}: {error.strerror}") from None
            self._keep(named, saved)
            return True
        for remote in [named] if named else self._usual_remotes(is_local):
            options = [_PATIENCE, "--no-leader-only", *tls]
            try:
                saved = self._ask(
                    ["ovsdb-client", *options, "--", "backup", remote, northbound.NAME]
                )
            except FabricError:
                if named:
                    raise
            else:
                self._keep(remote, saved)
                return True
        return False

    def _usual_remotes(self, is_local: bool) -> list[str]:
        if not self.runs_ovn:
            return []
        remotes = [
            os.environ.get("OVN_NB_DB") if is_local else None,
            *(f"unix:{path}" for path in _USUAL_SOCKETS),
            self._listings.tables[ROOT][""].pairs("external_ids").get("ovn-nb"),
        ]
        return [remote for remote in remotes if remote]

    def _keep(self, source: str, saved: bytes) -> None:
        database = northbound.read_northbound(source, saved)
        self.files["northbound.db"] = northbound.text_of(database).encode()
        self.withheld |= database.withheld

    def _lines_of_rows(self) -> Iterator[str]:
        for table, rows in self._listings.tables.items():
            for row in rows.values():
                columns, withheld = for_a_capture(table, row)
                self.withheld.update(withheld)
                yield from (f"{column} : {value}" for column, value in columns.items())
                yield ""
