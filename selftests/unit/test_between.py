"""The ends of --between, as people write them."""

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.existing import End
from fabricbench.plugin.between import read_ends


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("ssh://root@lab1,netns://b", End("ssh", "lab1", "root")),
        (" SSH://me@[fd00::1]:2222/ , netns://b,", End("ssh", "fd00::1", "me", 2222)),
        (
            "ssh://me@corp.example@lab1?timeout=9 netns://b",
            End("ssh", "lab1", "me@corp.example", timeout=9),
        ),
        ("docker://1000@My_Pod.1;netns://b", End("docker", "My_Pod.1", "1000")),
    ],
)
def test_ends_are_read(text, first):
    assert read_ends("--between", text) == (first, End("netns", "b"))


@pytest.mark.parametrize(
    "first",
    [
        "ssh://-oProxyCommand=true",
        "ssh://-l@host",
        "ssh://host$(true)",
        "ssh://a b",
        "ssh://host:99999",
        "ssh://host?sudo=true",
        "ssh://me:secret@host",
        "docker://--privileged",
        "docker://name:22",
        "netns://../../proc/1/ns/net",
        "netns://..",
        "netns://b",
        "kubectl://pod",
        "host",
        "netns://a,netns://c",
    ],
)
def test_a_malformed_end_is_refused_without_showing_its_password(first):
    with pytest.raises(BadInput, match=r"^--between") as refusal:
        read_ends("--between", f"{first},netns://b")
    assert "secret" not in str(refusal.value)
