"""A prefix stands for its own programs, and never for the machine's."""

import os

import pytest

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.cni import require_own_plugins
from fabricbench.host.prefix import Prefix, require_running_from


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("folder", [".", "usr"])
def test_an_absolute_link_is_followed_inside_the_package(tmp_path, folder):
    link(tmp_path / "usr/sbin/switch", "/etc/alternatives/switch")
    link(tmp_path / "etc/alternatives/switch", "/usr/bin/env")
    in_package = tmp_path / "usr/bin/env"
    in_package.parent.mkdir()
    in_package.touch()
    assert Prefix("OVS", tmp_path / folder).find("sbin/switch") == in_package


@pytest.mark.parametrize(
    ("path", "target"),
    [("bin/env", "/usr/bin/env"), ("bin/env", "../" * 30 + "usr/bin/env"), ("usr", "/usr")],
)
def test_a_link_to_the_machines_program_is_refused(tmp_path, path, target):
    link(tmp_path / path, target)
    with pytest.raises(BadInput, match="leads out of it, to /usr/bin/env"):
        Prefix("OVS", tmp_path).find("bin/env")


@pytest.mark.parametrize("target", ["/usr/bin/env", "gone"])
def test_a_linked_cni_plugin_is_refused_unless_it_is_in_the_folder(tmp_path, target):
    (tmp_path / "plugins").touch()
    link(tmp_path / "ptp", "plugins")
    require_own_plugins([tmp_path])
    link(tmp_path / "bridge", target)
    with pytest.raises(BadInput, match="bridge leads out of it"):
        require_own_plugins([tmp_path])


def test_a_program_that_runs_from_elsewhere_is_an_error(tmp_path):
    with pytest.raises(FabricError, match=r"python.*lies outside"):
        require_running_from(tmp_path, os.getpid(), "libc")
