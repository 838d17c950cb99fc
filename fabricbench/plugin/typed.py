"""Options that are typed more than once. argparse would keep only the last, without a word."""

from itertools import pairwise

import pytest

from fabricbench.errors import BadInput

_ONCE = (
    dict.fromkeys(
        ("--ovs", "--ovn", "--vpp", "--cni", "--between", "--addresses", "--vm-kernel"), ""
    )
    | dict.fromkeys(("--replay", "--from", "--to", "--repo", "--build"), "")
    | {
        "--tune": ": call them from one script, or rank them with `fabricbench compare`",
        "--kernel": ": join a kernel's several packages with commas",
        "--limits": ": merge the files",
        "--accepted": ": merge the files",
    }
)
_SEPARATORS = {"LIST": ";", "DIRS": ":"}


def listed(config: pytest.Config, option: str, separator: str = ";") -> str | None:
    """The text of an option that takes a list. Repeated lists add up."""
    values = _values(config, option)
    return separator.join(values) if values[1:] else config.getoption(option)


def add_up_lists(config: pytest.Config) -> None:
    """Those of our group, which has the experiments' options too."""
    for option in config._parser.getgroup("fabricbench").options:
        if separator := _SEPARATORS.get(option.attrs().get("metavar") or ""):
            setattr(config.option, option.dest, listed(config, option.names()[0], separator))


def refuse_repeats(config: pytest.Config) -> None:
    for option, advice in _ONCE.items():
        _require_once(config, option, advice)


def refuse_repeated_selections(config: pytest.Config) -> None:
    for option in ("-k", "-m"):
        _require_once(config, option, ": join the expressions with `or` or `and`")


def _require_once(config: pytest.Config, option: str, advice: str) -> None:
    if (times := len(_values(config, option))) > 1:
        raise BadInput(f"{option} is given {times} times, and takes one{advice}")


def _values(config: pytest.Config, option: str) -> list[str]:
    """Those of the command line, which replace any in `addopts`."""
    joined, found = option + "=" * option.startswith("--"), []
    for each, following in pairwise([*map(str, config.invocation_params.args), ""]):
        if each == option or each.startswith(joined):
            found.append(following if each == option else each.removeprefix(joined))
    return list(dict.fromkeys(found))
