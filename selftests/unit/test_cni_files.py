"""The file of --cni is read however it was saved, and a bad one is refused with its cause."""

import json
from functools import partial

import pytest

from fabricbench.errors import BadInput
from fabricbench.host import cni
from fabricbench.model.text import read_text

NETWORK = {"name": "réseau", "cniVersion": "1.0.0", "plugins": [{"type": "own", "mtu": 1400}]}


@pytest.fixture
def read(tmp_path):
    """Give a function that reads a configuration's plugins. The only plugin there is `own`."""
    (tmp_path / "own").touch(0o755)

    def read(content):
        file = tmp_path / "10-net.conflist"
        file.write_bytes(content)
        text = cni.read_configuration(file, partial(read_text, most_mib=1), [tmp_path])
        return cni.parse(text).plugins

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same_network(read, encoding):
    text = json.dumps(NETWORK, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (plugin,) = read(text.encode(encoding))
    assert plugin == {"type": "own", "mtu": 1400, "name": "réseau", "cniVersion": "1.0.0"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "n",\n"type": "own",}', "not valid JSON.*line 2"),
        ("[" * 100_000, "not valid JSON"),
        (" " * 2**21, "larger than 1 MiB"),
        ("[]", "one JSON object"),
        ('{"name": "n", "plugins": []}', "one plugin or more"),
        ('{"name": "n", "plugins": [{"type": "own"}, {}]}', 'plugin 2 has no "type"'),
        ('{"name": "n", "type": "calico"}', "'calico' is not in .*--cni-path"),
        ('{"name": "n", "type": "/bin/sh"}', "'/bin/sh' is not in"),
        (
            '{"name": "n", "type": "own", "ipam": {"type": "whereabouts"}}',
            "'whereabouts' is not in",
        ),
        ('{"name": "n", "type": "own", "ipam": "dhcp"}', '"ipam" of .* must be an object'),
        (
            '{"name": "n", "type": "own", "capabilities": 1}',
            '"capabilities" of .* must be an object',
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(read, text, cause):
    with pytest.raises(BadInput, match=rf"^\S+10-net.conflist:? [^\n]*{cause}[^\n]*$"):
        read(text.encode())
