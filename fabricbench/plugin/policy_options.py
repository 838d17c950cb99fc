"""Read the files of --sysctl, --nftables and --iptables, and tell them from a tune script."""

from contextlib import suppress
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.policies import PolicyFile, PolicyKind, kind_of
from fabricbench.model.text import read_text
from fabricbench.plugin import option_values as values

_MOST_MIB = 16
_DESCRIPTIONS = {
    "sysctl": "sysctl settings",
    "nftables": "rules for nft",
    "iptables": "rules as iptables-save prints them",
}


def read_policy(kind: PolicyKind, option: str, text: str) -> PolicyFile | None:
    """Return the file that an option names, or None for the word `none`."""
    if text == "none":
        return None
    path = values.read_path(option, text)
    try:
        policy = PolicyFile(kind, path, _with_plain_newlines(read_text(path, _MOST_MIB)))
        _refuse_another_kind(policy)
        if kind == "sysctl":
            policy.sysctl_lines()
    except BadInput as error:
        raise BadInput(f"{option}: {error}") from None
    return policy


def read_tune_script(option: str, text: str) -> Path | None:
    """Return the script that an option names, or None for the word `none`."""
    if text == "none":
        return None
    try:
        return values.read_script(option, text)
    except BadInput as error:
        refusal = str(error)
    with suppress(BadInput):
        path = values.read_path(option, text)
        content = read_text(path, _MOST_MIB)
        if (kind := kind_of(content)) and not _is_a_shell_script(content):
            refusal = f"{option}: {_advice(path, kind)}"
    raise BadInput(refusal)


def _refuse_another_kind(policy: PolicyFile) -> None:
    if _is_a_shell_script(policy.text):
        raise BadInput(f"{policy.path} is a script: give it as --tune")
    kind = kind_of(policy.text)
    if kind and kind != policy.kind:
        raise BadInput(_advice(policy.path, kind))


def _is_a_shell_script(text: str) -> bool:
    first_line = text.partition("\n")[0]
    return first_line.startswith("#!") and "sh" in first_line.rpartition("/")[2]


def _advice(path: Path, kind: PolicyKind) -> str:
    return f"{path} holds {_DESCRIPTIONS[kind]}: give it as --{kind}"


def _with_plain_newlines(text: str) -> str:
    """End each line with a bare newline, since iptables-restore takes nothing else there."""
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())
