"""Infer a map of Geneve options from a bridge's rules, for when the host's was not dumped."""

import math
import re

# A rule uses a field as `set_field:VALUE->FIELD`, as `FIELD[BITS]`, or as `FIELD=VALUE`.
_USE = re.compile(
    r"(?:set_field:(?P<given>[\w/]+)->)?(?:NXM_NX_)?tun_metadata(?P<field>\d+)"
    r"(?:\[(?:\d+\.\.)?(?P<last_bit>\d+)\]|=(?P<matched>[\w/]+))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+", re.IGNORECASE)
_EXPERIMENTAL_CLASS = "0xffff"  # by RFC 8926
_BITS_OF_A_WORD = 32


def inferred_tlv_map(rules: str) -> str:
    """Return a map for `add-tlv-map`, in which each option is as long as the rules need."""
    bits: dict[int, int] = {}
    lines = [line for line in rules.split("\n") if "tun_metadata" in line.lower()]
    for use in _USE.finditer("\n".join(lines)):
        values = _NUMBER.findall(use["given"] or use["matched"] or "")
        widths = [int(value, 16 if "x" in value.lower() else 10).bit_length() for value in values]
        field = int(use["field"])
        bits[field] = max(bits.get(field, 0), int(use["last_bit"] or 0) + 1, *widths)
    options = []
    for field, count in sorted(bits.items()):
        length = 4 * math.ceil(count / _BITS_OF_A_WORD)
        option = f"class={_EXPERIMENTAL_CLASS},type={field},len={length}"
        options.append(f"{{{option}}}->tun_metadata{field}")
    return ",".join(options)
