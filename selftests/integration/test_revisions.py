"""From a branch, a tree or packages to something that the gate can run."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host import lock
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.packages import packages_named, unpacked
from fabricbench.model.options import Options
from fabricbench.plugin.revision_options import read_source
from fabricbench.revisions.building import BuildFailed
from fabricbench.revisions.repository import Repository
from selftests.common_options import ONE_WAY
from selftests.repository import Repo

pytestmark = pytest.mark.apart

QUICK = ("-kovs_chain", "--bridges=1", "--metrics=tcp", *ONE_WAY)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    return Repo(tmp_path)


def build(repo, name, size=None):
    """Return a context in which the revision of that name is built, in a cache of that size."""
    source = read_source(Options(repo=str(repo.path), build=str(repo.script), cache_size=size))
    return source.builder.built(source.repository.revision(name), "ovs")


def test_the_gate_is_red_on_a_dirty_tree_against_its_merge_base_and_builds_it_once(suite, repo):
    base = repo.git("rev-parse", "HEAD")
    repo.git("switch", "--quiet", "--create", "mine")
    repo.write("fabricbench.toml", 'ovs = "git:."\nbuild = "../my build.sh"\ntolerance = "80%"\n')
    head = repo.commit("Begin a feature")
    repo.slow_down()
    before = repo.state()
    suite.folder = repo.path
    ran = suite.run(*QUICK, "--explain=never", command="gate")
    assert {check["metric"] for check in ran.failed_checks} == {"tcp"}, ran.output
    page = (ran.folder / "summary.md").read_text()
    assert f'{head[:12]} ("Begin a feature") with uncommitted changes' in page.replace("\\", "")
    assert base[:12] in page
    again = suite.run(*QUICK, "--collect-only", command="gate")
    assert (again.status, repo.builds) == (0, ["root Begin a feature", "root Start"])
    assert before.items() <= repo.state().items()
    new_files = repo.state().keys() - before.keys()
    assert not [file for file in new_files if ".git" in file.parts]


def test_a_tree_that_installs_nothing_is_used_with_its_changes_and_submodules(repo, tmp_path):
    (tmp_path / "other").mkdir()
    repo.git(
        "-c", "protocol.file.allow=always", "submodule", "add", Repo(tmp_path / "other").path, "ovs"
    )
    repo.write("gone")
    repo.commit("Add a submodule")
    repo.script.write_text("#!/bin/sh\n")
    (repo.path / "gone").unlink()
    repo.write("new file", "untracked")
    repo.write("ovs/version", "changed")
    with build(repo, ".") as tree, build(repo, "HEAD") as committed:
        assert not (tree / "gone").exists()
        assert (committed / "gone").exists()
        assert (tree / "new file").read_text() == "untracked"
        assert (tree / "ovs/version").read_text() == "changed"
        assert (committed / "ovs/version").read_text() == "Start"


def test_a_copy_follows_links_that_come_and_go_and_writes_through_none(repo, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "f").write_text("theirs")
    (repo.path / "link").symlink_to(outside)
    (repo.path / "folder").mkdir()
    repo.write("folder/f")
    repo.commit("Add a link")
    (repo.path / "link").unlink()
    (repo.path / "folder").rename(repo.path / "link")
    (repo.path / "folder").symlink_to(outside)
    repo.git("update-index", "--assume-unchanged", "version")
    repo.write("version", "hidden")
    copy = tmp_path / "copy"
    Repository(repo.path).revision(".").copy_to(copy)
    assert (copy / "link/f").read_text() == ""
    assert (copy / "folder/f").read_text() == "theirs"
    assert (copy / "version").read_text() == "hidden"


def test_a_range_of_commits_includes_its_fork_and_a_merge_gives_the_merged_branch(repo):
    fork = repo.git("rev-parse", "HEAD")
    repo.git("switch", "--quiet", "--create", "release")
    tag = repo.commit("Release")
    repo.git("switch", "--quiet", "main")
    later = repo.commit("Later")
    assert Repository(repo.path).between("release", "main") == [tag, fork, later]
    repo.git("merge", "--quiet", "--no-edit", "-Xours", "release")
    assert Repository(repo.path).merged_by("HEAD") == [fork, tag]


def test_a_failed_build_shows_its_log_and_the_cache_keeps_to_its_size(repo):
    repo.commit("Second")
    with build(repo, "HEAD~") as first, build(repo, "HEAD", "1K") as second:
        assert first.exists()  # since it is in use
    repo.commit("Third")
    with build(repo, "HEAD", "1K") as third:
        assert [prefix.exists() for prefix in (first, second, third)] == [False, False, True]
    repo.write("broken")
    with pytest.raises(BuildFailed, match="expected a miracle"), build(repo, "."):
        pass


def test_a_killed_build_ends_whole_holds_off_measuring_and_is_not_cached(suite, repo):
    repo.write("hangs")
    command = suite.command("gate", *repo.options, "--ovs=git:.", *QUICK)
    pid = Path(f"{repo.log}.pid")
    for attempt in (1, 2):
        with subprocess.Popen(command, cwd=suite.folder) as running:
            while not (pid.exists() and pid.read_text()):
                assert running.poll() is None
                time.sleep(0.05)
            assert lock.is_taken()
            running.kill()
        process, deadline = Path(f"/proc/{pid.read_text().strip()}"), time.time() + 30
        while process.exists():
            assert time.time() < deadline
        pid.unlink()
        assert len(repo.builds) == attempt


def test_under_sudo_the_caller_builds(repo, tmp_path, monkeypatch):
    subprocess.check_call(["chown", "-R", "nobody", tmp_path])
    for folder in tmp_path.parents[:-2]:
        folder.chmod(0o755)
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    repo.write("version", "Dirty")
    with build(repo, ".") as prefix:
        assert {path.owner() for path in prefix.parent.parent.rglob("*")} == {"nobody"}
    assert repo.builds == ["nobody Dirty"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--ovs=git:nowhere"], "has no revision 'nowhere'"),
        (["--ovs=git:main"], "has nothing that the main branch lacks"),
        (["--ovs=git:main", "--against=ovs=git:mian"], "has no revision 'mian'"),
    ],
)
def test_a_slip_is_refused_before_any_build(suite, repo, options, complaint):
    done = suite.call("gate", *repo.options, *options)
    assert done.returncode == 4
    assert complaint in done.stdout
    assert repo.builds == []


def test_a_plan_builds_no_revision_and_writes_no_results(suite, repo, tmp_path):
    repo.commit("Second")
    done = suite.call("gate", *repo.options, "--ovs=git:HEAD", "--against=ovs=git:HEAD~", "--plan")
    assert (done.returncode, repo.builds) == (0, []), done.stdout
    assert not (tmp_path / "a cache").exists()
    assert not (suite.folder / "results").exists()


def lay_out(folder, places):
    """Copy the installed switch, database server, tool and schema into these four subfolders."""
    real = find_ovs(None)
    for source, place in zip(
        (real.switch, real.server, real.tool, real.schema), places, strict=True
    ):
        (folder / place).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / place)


def test_ovs_is_found_in_a_build_tree_that_lies_apart_from_its_sources(tmp_path):
    lay_out(tmp_path, ("_build/vswitchd/.libs", "_build/ovsdb", "_build/ovsdb", "vswitchd"))
    tree = tmp_path / "_build"
    (tree / "Makefile").write_text("top_srcdir = ..\n")
    (tree / "vswitchd/ovs-vswitchd").write_text("#!/bin/sh\n# libtool's wrapper")
    installation = find_ovs(tree)
    assert installation.switch == tree / "vswitchd/.libs/ovs-vswitchd"
    assert installation.schema == tmp_path / "vswitchd/vswitch.ovsschema"


@pytest.mark.parametrize("kind", ["deb", "rpm"])
def test_packages_are_unpacked_and_not_installed(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    root = tmp_path / "root"
    lay_out(root, ("usr/sbin", "usr/sbin", "usr/bin", "usr/share/openvswitch"))
    packages = tmp_path / "packages"
    packages.mkdir()
    if kind == "deb":
        (root / "DEBIAN").mkdir()
        control = "Package: ovs\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n"
        (root / "DEBIAN/control").write_text(control)
        subprocess.check_call(["dpkg-deb", "-Znone", "--build", root, packages])
    else:
        spec = "Name: ovs\nVersion: 1\nRelease: 1\nSummary: t\nLicense: t\n"
        (tmp_path / "ovs.spec").write_text(f"{spec}%description\nt\n%files\n/usr")
        macros = {"_topdir": tmp_path, "_rpmdir": packages, "_rpmfilename": "ovs.rpm"}
        defines = [f"--define={name} {value}" for name, value in macros.items()]
        command = ["rpmbuild", "-bb", f"--buildroot={root}", *defines, tmp_path / "ovs.spec"]
        subprocess.check_call(command, env=os.environ | {"HOME": str(tmp_path)})
    (package,) = packages_named(str(packages))
    switch = find_ovs(unpacked([package], "packages")).switch
    assert "Open vSwitch" in subprocess.check_output([switch, "--version"], text=True)
    package.write_bytes(package.read_bytes()[:-100_000])
    with pytest.raises(BadInput, match="cannot be unpacked"):
        unpacked([package], "packages")
