"""Saved output of `ovs-vsctl` and `ovs-ofctl`: a file for each command, or a terminal's log."""

import re
from collections import defaultdict

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge, Rules
from fabricbench.replay import listings, rules, terminal
from fabricbench.replay.dump_choice import best_of, flows_of, without_faults
from fabricbench.replay.dump_reader import Dump, DumpReader
from fabricbench.replay.ofctl_command import ADVISED
from fabricbench.replay.switch import host_of
from fabricbench.topology import openflow

MOST_FLOWS = 2_000_000

_OF_OTHER_TOOLS = re.compile(r"ov[sn]-(app|dp|nb|sb)ctl")
_FIRST_WITH_METERS = 13


class Dumps:
    """The files of one host. Each is known by what it holds, and the others are passed over."""

    def __init__(self, source: str, texts: dict[str, str], is_sosreport: bool) -> None:
        """`texts` is emptied as it is read, since a large host's dumps fill much memory."""
        if (count := sum(text.count("actions=") for text in texts.values())) > MOST_FLOWS:
            raise BadInput(f"{source} has {count:,} flows, and a replay takes up to {MOST_FLOWS:,}")
        self._source, self._is_sosreport = source, is_sosreport
        self._texts = {
            file: terminal.as_shown(texts.pop(file))
            for file in list(texts)
            if not _OF_OTHER_TOOLS.search(file.rpartition("/")[2])
        }
        self.listings = listings.Listings()
        for file, text in self._texts.items():
            if listings.SIGN_OF_A_LISTING.search(text):
                lines = (line for line in terminal.lines_of(text) if "actions=" not in line.text)
                self.listings.read(file, ((line.number, line.text) for line in lines))

    def host(self, has_ovn: bool) -> Host:
        if not self.listings.tables["Bridge"]:
            raise BadInput(
                f"{self._source} names no bridge: add what `ovs-vsctl show` prints, or the host's "
                "conf.db"
            )
        host = host_of(self.listings)
        of_ovn = host.external_ids.get("ovn-bridge", "br-int") if has_ovn else None
        found = self._by_bridge_and_kind(host)
        has_any = has_ovn or any(kind == "flows" for _, kind in found)
        for bridge in host.bridges:
            flows = found[bridge.name, "flows"]
            if bridge.name == of_ovn:
                self._require_flows_of_ovn(bridge, flows)
            elif flows:
                others = {
                    kind: found[bridge.name, kind] for kind in ("groups", "meters", "TLV map")
                }
                self._add_groups_and_the_like(bridge, others)
                self._add_flows(host, bridge, flows)
            elif bridge.is_secure or not has_any:
                raise BadInput(
                    f"{self._source} lacks the flows of {bridge.name}: add what `{ADVISED} "
                    f"dump-flows {bridge.name}` prints, in a file with that bridge's name"
                )
            else:
                host.leave_out("flows that were not dumped, so these only switch", bridge.name)
        del found
        rules.resolve(host)
        return host

    def _by_bridge_and_kind(self, host: Host) -> dict[tuple[str, str], list[Dump]]:
        names = [bridge.name for bridge in host.bridges]
        found = defaultdict(list)
        for file in list(self._texts):
            name = (
                file.rpartition("/")[2] if self._is_sosreport else file.removeprefix(self._source)
            )
            for dump in DumpReader(file, name, names).dumps(self._texts.pop(file)):
                if (
                    self._is_sosreport
                    and dump.kind == "flows"
                    and dump.rules
                    and not dump.has_header
                ):
                    dump.fault = f"{dump.file}: sos has kept only the end of this dump"
                if dump.bridge:
                    found[dump.bridge, dump.kind].append(dump)
                elif dump.rules:
                    raise BadInput(
                        f"{dump.where}: nothing says whose {dump.kind} these are. Put one of "
                        f"{', '.join(names)} into the file's name"
                    )
        return found

    def _require_flows_of_ovn(self, bridge: HostBridge, dumps: list[Dump]) -> None:
        """OVN makes them anew, so they need not be whole."""
        flows = [rule for dump in dumps if not dump.fault for rule in dump.rules]
        if len(set(flows)) > 1 and not any("reg14" in rule.lower() for rule in flows):
            raise BadInput(
                f"{self._source} has a northbound database, but {bridge.name}'s flows are not OVN's"
            )

    def _add_groups_and_the_like(self, bridge: HostBridge, found: dict[str, list[Dump]]) -> None:
        for kind, dumps in found.items():
            if not dumps:
                continue
            dump = best_of(without_faults(dumps), self._is_sosreport)
            text = "\n".join(dump.rules)
            if kind == "TLV map":
                bridge.tlv_map = openflow.tlv_map(text)
            else:
                bridge.rules[kind] = Rules(openflow.loadable(text), (dump.file, dump.lines))

    def _add_flows(self, host: Host, bridge: HostBridge, dumps: list[Dump]) -> None:
        dump = flows_of(dumps, self._is_sosreport)
        text = openflow.loadable("\n".join(dump.rules))
        bridge.rules = {"flows": Rules(text, (dump.file, dump.lines)), **bridge.rules}
        if "meter:" in text or dump.version >= _FIRST_WITH_METERS or not text:
            return
        if dump.version and bridge.text("meters"):
            raise BadInput(
                f"{dump.where}: {bridge.name} has meters, and a dump in OpenFlow "
                f"{dump.version / 10} leaves them out of its rules. Give what `{ADVISED} "
                f"dump-flows {bridge.name}` prints in its place"
            )
        is_known_to_have_none = "meters" in bridge.rules and not bridge.text("meters")
        if not is_known_to_have_none and (dump.version or bridge.text("meters")):
            what = "any meters of rules, which only a dump with -O OpenFlow13 or later shows"
            host.leave_out(what, bridge.name)
