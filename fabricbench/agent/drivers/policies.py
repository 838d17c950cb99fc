"""The files of --sysctl, --nftables and --iptables, which apply to the host namespace."""

import re
from collections.abc import Sequence

from fabricbench.agent import sysctl_settings
from fabricbench.agent.driver import Driver
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.images import SCRATCH
from fabricbench.model.policies import PolicyFile

_COPY = SCRATCH / "policy"
_NFT_ERROR = re.compile(r"^(.+?):(\d+):[\d-]+: Error: (.*)", re.MULTILINE)
_IPTABLES_LINE = re.compile(r"(?:Error occurred at line:|\bline) (\d+)")
_LINES_PER_TIMEOUT = 20_000


class PolicyDriver(Driver):
    """Applies a target's policy files in the order in which a real node meets them.

    The firewall is loaded at boot, before the topology's own rules, so that its `flush ruleset`
    leaves those alone. The settings come last, as they do when an operator reloads them.
    """

    def create_nodes(self) -> None:
        if sysctl := self._policy("sysctl"):
            with self.fabric.host.entered():
                sysctl_settings.apply_defaults(sysctl)

    def configure(self) -> None:
        if nftables := self._policy("nftables"):
            folder = str(nftables.path.parent)
            # nft looks for "./name" in its own folder, and for "name" along --includepath.
            in_its_folder = ["env", "--chdir", folder, require("nft"), "--includepath", folder]
            self._load(nftables, [*in_its_folder, "--file"])
        if iptables := self._policy("iptables"):
            is_for_ipv6 = "ip6tables-" in iptables.text or iptables.path.suffix == ".v6"
            program = "ip6tables-restore" if is_for_ipv6 else "iptables-restore"
            self._load(iptables, [require(program)])

    def start(self) -> None:
        if sysctl := self._policy("sysctl"):
            with self.fabric.host.entered():
                machine_wide = sysctl_settings.apply_to_node(sysctl)
            if not self.fabric.target.kernel:  # a guest has had them since its boot
                self.fabric.settings_not_applied = machine_wide

    def _policy(self, kind: str) -> PolicyFile | None:
        return getattr(self.fabric.target, kind) if self.topology.takes_tune else None

    def _load(self, policy: PolicyFile, loader: Sequence[str]) -> None:
        _COPY.write_text(policy.text, encoding="utf-8")
        seconds = self.fabric.timeout * (1 + policy.text.count("\n") / _LINES_PER_TIMEOUT)
        loading = self.fabric.host.spawn([*loader, _COPY])
        if loading.ended_within(seconds) and loading.status:
            raise FabricError(_complaint(policy, loading.output))
        loading.finish(0)


def _complaint(policy: PolicyFile, output: str) -> str:
    """Word a loader's first error, with the user's own file in the place of our copy."""
    if error := _NFT_ERROR.search(output):
        file, number, fault = error.groups()
        if file != str(_COPY):
            return f"{file}, line {number}, which {policy.path} includes: {fault}"
        return policy.bad_line(int(number), fault)
    first_line = output.strip().partition("\n")[0]
    if place := _IPTABLES_LINE.search(output):
        return policy.bad_line(min(int(place[1]), policy.text.count("\n")), first_line)
    return f"{policy.path}: {first_line}"
