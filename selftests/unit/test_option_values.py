"""The values of options are read as people type them, or refused with the cause."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.errors import BadInput
from fabricbench.plugin.option_values import (
    read_choices,
    read_counts,
    read_delays,
    read_duration,
    read_fraction,
    read_script,
)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("3", [3]),
        ("1-3, 9", [1, 2, 3, 9]),
        ("1..3", [1, 2, 3]),
        ("1\N{EN DASH}3", [1, 2, 3]),
        (" 1 - 3 ,", [1, 2, 3]),
        ("9,1,1", [1, 9]),
        ("1\N{NO-BREAK SPACE}2", [1, 2]),
        ("64", [64]),
    ],
)
def test_counts_are_read_as_meant(text, meant):
    assert read_counts("--bridges", text, 64) == meant


@pytest.mark.parametrize(
    "text", ["0", "9-1", "abc", "", " , ", "65", "1-99999999999", "-3", "1-", "1.5", "9" * 5000]
)
def test_bad_counts_name_the_option_and_a_valid_form(text):
    with pytest.raises(BadInput, match=r"^--bridges.*1-3,9$"):
        read_counts("--bridges", text, 64)


@given(st.sets(st.integers(1, 64), min_size=1), st.sampled_from([",", ", ", " "]))
def test_any_list_of_counts_comes_back_sorted(counts, separator):
    assert read_counts("--bridges", separator.join(map(str, counts)), 64) == sorted(counts)


@pytest.mark.parametrize("text", ["5%", "5 %", "0.05", ".05", "0,05", "5.0%", " 5%\r"])
def test_a_tolerance_has_several_spellings(text):
    assert read_fraction("--tolerance", text) == pytest.approx(0.05)


@pytest.mark.parametrize("text", ["5", "1", "0", "100%", "-5%", "nan", ""])
def test_a_doubtful_tolerance_is_refused_by_name(text):
    with pytest.raises(BadInput, match="--tolerance"):
        read_fraction("--tolerance", text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("10m", 600),
        ("1h", 3600),
        ("10 min", 600),
        (" 1,5 Hours", 5400),
        ("24h", 86400),
    ],
)
def test_a_time_is_read_as_meant(text, seconds):
    assert read_duration("--soak", text, 24) == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10", "needs a unit"),
        ("10ms", "'ms' is no unit here"),
        ("1,000s", "thousands or decimals"),
        *((text, "from 1 second to 24 hours") for text in ("0s", "25h", "9" * 999 + "s")),
        *((text, "is not a number") for text in ("", "-1m", "1:30", "1h30m", "nanh")),
    ],
)
def test_any_other_time_is_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=f"^--soak=.*{cause}"):
        read_duration("--soak", text, 24)


def test_choices_ignore_case_order_and_spaces():
    assert read_choices("--offloads", "OFF, on", ("on", "off")) == ["on", "off"]
    with pytest.raises(BadInput, match="on,off"):
        read_choices("--offloads", "yes", ("on", "off"))


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (b"#!/bin/sh\n", 0o644, "chmod"),
        (b"#!/bin/sh\r\ntrue\r\n", 0o755, "CRLF"),
        (b"\xef\xbb\xbf#!/bin/sh\n", 0o755, "byte-order mark"),
        (b"true\n", 0o755, "#!/bin/sh"),
    ],
)
def test_a_script_that_cannot_run_is_refused_with_the_cause(tmp_path, content, mode, cause):
    script = tmp_path / "tune"
    script.write_bytes(content)
    script.chmod(mode)
    with pytest.raises(BadInput, match=cause):
        read_script("--tune", str(script))


@pytest.mark.parametrize(
    ("text", "meant"),
    [("20ms", [20]), (" 20 MS, 0", [0, 20]), ("0,20ms", [0, 20]), ("500µs;0.1s", [0.5, 100])],
)
def test_delays_are_read_as_meant(text, meant):
    assert read_delays("--delay", text, 200) == meant


@pytest.mark.parametrize("text", ["20", "", "-1ms", "0,5ms", "1s", "20 min", "fast"])
def test_a_delay_that_is_unclear_or_too_long_is_refused(text):
    with pytest.raises(BadInput, match=r"^--delay"):
        read_delays("--delay", text, 200)
