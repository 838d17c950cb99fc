"""Read a live host with the tools of OVS and OVN. Every command here only reads."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from fabricbench.errors import BadInput, FabricError
from fabricbench.replay import northbound
from fabricbench.replay.listings import ROOT, Listings, written
from fabricbench.replay.switch import COLUMNS, MAPS, without_secrets

Ask = Callable[[list[str]], bytes]
"""Runs a command on the host, and gives its output."""

_PATIENCE = "--timeout=120"
_VERSIONS = ",".join(f"OpenFlow1{each}" for each in range(6))
_USUAL_SOCKETS = ("/run/ovn/ovnnb_db.sock", "/run/openvswitch/ovnnb_db.sock")


class Capture:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.files: dict[str, bytes] = {}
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
        self.files["switch.txt"] = "\n".join(self._rows()).encode()
        for number, (name, row) in enumerate(self._listings.tables["Bridge"].items()):
            has_meters = re.search("1[345]", "".join(row.atoms("protocols")) or "13")
            for kind in ("flows", "groups", "tlv-map", *["meters"] * bool(has_meters)):
                options = [_PATIENCE, f"--protocols={_VERSIONS}", "--no-names"]
                dump = self._ask(["ovs-ofctl", *options, "--", f"dump-{kind}", name])
                command = f"$ ovs-ofctl dump-{kind} {name}\n".encode()
                self.files[f"bridge{number}.{kind}"] = command + dump

    def take_northbound(self, named: str | None, is_local: bool) -> bool:
        """`named` is a remote of ovsdb(7), which the host reaches, or a file here."""
        if named and not re.match(r"(unix|tcp):", named):
            try:
                return self._keep(named, Path(named).read_bytes())
            except OSError as error:
                raise BadInput(f"--northbound: {named}: {error.strerror}") from None
        known = self._listings.tables[ROOT][""].pairs("external_ids").get("ovn-nb")
        usual = [is_local and os.environ.get("OVN_NB_DB"), *(f"unix:{k}" for k in _USUAL_SOCKETS)]
        for remote in filter(None, [named] if named else [*usual, known] * self.runs_ovn):
            backup = ["--no-leader-only", "--", "backup", str(remote), northbound.NAME]
            try:
                return self._keep(str(remote), self._ask(["ovsdb-client", _PATIENCE, *backup]))
            except FabricError:
                if named:
                    raise
        return False

    def _keep(self, source: str, saved: bytes) -> bool:
        database = northbound.read_northbound(source, saved)
        self.files["northbound.db"] = northbound.text_of(database).encode()
        return True

    def _rows(self) -> Iterator[str]:
        for row in (each for table in self._listings.tables.values() for each in table.values()):
            for column, value in row.columns.items():
                if column in COLUMNS:
                    kept = written(without_secrets(row, column)) if column in MAPS else value
                    yield f"{column} : {kept}"
            yield ""
