"""Read a host from the saved output of `ovs-vsctl` and `ovs-ofctl`, in files or in a log."""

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

_OTHER_TOOLS = re.compile(r"ov[sn]-(app|dp|nb|sb)ctl")
_FIRST_WITH_METERS = 13


class Dumps:
    """This holds the files of one host. Each is known by its content, and others are ignored."""

    def __init__(self, source: str, texts: dict[str, str], is_sosreport: bool) -> None:
        """Take the files out of `texts`, which is emptied because large dumps fill much memory."""
        count = sum(text.count("actions=") for text in texts.values())
        if count > MOST_FLOWS:
            raise BadInput(f"{source} has {count:,} flows, and a replay takes up to {MOST_FLOWS:,}")
        self._source = source
        self._is_sosreport = is_sosreport
        self._texts = {
            file: terminal.as_shown(texts.pop(file))
            for file in list(texts)
            if not _OTHER_TOOLS.search(file.rpartition("/")[2])
        }
        self.listings = listings.Listings()
        for file, text in self._texts.items():
            if listings.SIGN_OF_A_LISTING.search(text):
                lines = (line for line in terminal.lines_of(text) if "actions=" not in line.text)
                self.listings.read(file, ((line.number, line.text) for line in lines))

    def host(self, has_ovn: bool) -> Host:
        """Return the host with its rules. With `has_ovn`, OVN will make its own bridge's flows."""
        if not self.listings.tables["Bridge"]:
            raise BadInput(
                f"{self._source} names no bridge: add what `ovs-vsctl show` prints, or the host's "
                "conf.db"
            )
        host = host_of(self.listings)
        ovn_bridge = host.external_ids.get("ovn-bridge", "br-int") if has_ovn else None
        dumps = self._by_bridge_and_kind(host)
        has_any_flows = has_ovn or any(kind == "flows" for _, kind in dumps)
        for bridge in host.bridges:
            flows = dumps[bridge.name, "flows"]
            if bridge.name == ovn_bridge:
                self._require_flows_of_ovn(bridge, flows)
            elif flows:
                others = {
                    kind: dumps[bridge.name, kind] for kind in ("groups", "meters", "TLV map")
                }
                self._add_groups_meters_and_tlv_map(bridge, others)
                self._add_flows(host, bridge, flows)
            elif bridge.is_secure or not has_any_flows:
                raise BadInput(
                    f"{self._source} lacks the flows of {bridge.name}: add what `{ADVISED} "
                    f"dump-flows {bridge.name}` prints, in a file with that bridge's name"
                )
            else:
                host.leave_out("flows that were not dumped, so these only switch", bridge.name)
        del dumps  # frees their memory
        rules.resolve(host)
        return host

    def _by_bridge_and_kind(self, host: Host) -> dict[tuple[str, str], list[Dump]]:
        bridges = [bridge.name for bridge in host.bridges]
        dumps = defaultdict(list)
        for file in list(self._texts):
            if self._is_sosreport:
                name = file.rpartition("/")[2]
            else:
                name = file.removeprefix(self._source)
            for dump in DumpReader(file, name, bridges).dumps(self._texts.pop(file)):
                lacks_its_start = dump.kind == "flows" and dump.rules and not dump.has_header
                if self._is_sosreport and lacks_its_start:
                    dump.fault = f"{dump.file}: sos has kept only the end of this dump"
                if dump.bridge:
                    dumps[dump.bridge, dump.kind].append(dump)
                elif dump.rules:
                    raise BadInput(
                        f"{dump.where}: nothing says whose {dump.kind} these are. Put one of "
                        f"{', '.join(bridges)} into the file's name"
                    )
        return dumps

    def _require_flows_of_ovn(self, bridge: HostBridge, dumps: list[Dump]) -> None:
        """Refuse flows that OVN did not make. They need not be whole, as OVN makes them anew."""
        flows = [rule for dump in dumps if not dump.fault for rule in dump.rules]
        # OVN keeps a packet's logical input port in reg14.
        if len(set(flows)) > 1 and not any("reg14" in rule.lower() for rule in flows):
            raise BadInput(
                f"{self._source} has a northbound database, but {bridge.name}'s flows are not OVN's"
            )

    def _add_groups_meters_and_tlv_map(
        self, bridge: HostBridge, dumps_by_kind: dict[str, list[Dump]]
    ) -> None:
        for kind, dumps in dumps_by_kind.items():
            if not dumps:
                continue
            dump = best_of(without_faults(dumps), self._is_sosreport)
            text = "\n".join(dump.rules)
            if kind == "TLV map":
                bridge.tlv_map = openflow.tlv_map(text)
            else:
                bridge.rules[kind] = Rules(openflow.loadable(text), (dump.file, dump.lines))

    def _add_flows(self, host: Host, bridge: HostBridge, dumps: list[Dump]) -> None:
        """Give the bridge its flows, and deal with a dump that is too old to show their meters."""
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
