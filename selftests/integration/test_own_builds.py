"""Each revision is built from its own copy, for the right user, and only when it must be."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fabricbench.cli.project import with_defaults
from fabricbench.errors import BadInput
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.model.options import Options
from fabricbench.model.run_description import RunDescription
from fabricbench.plugin.revision_options import read_source
from fabricbench.revisions.repository import Repository
from selftests.repository import Repo

pytestmark = pytest.mark.apart

NOBODY = 65534


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repo = Repo(tmp_path)
    monkeypatch.chdir(repo.path)
    return repo


def build(name, command="./build.sh", repository="."):
    """Build the revision of that name, and return the folder with what was built."""
    source = read_source(Options(repo=repository, build=command))
    with source.builder.built(source.repository.revision(name), "ovs") as folder:
        return folder


def write_script(repo, body):
    repo.write("build.sh", f"#!/bin/sh\nset -e\n{body}\n")


@pytest.mark.parametrize("command", ["./build.sh", "sh build.sh", "nice {}/build.sh"])
def test_a_script_that_goes_to_its_own_folder_builds_the_copy(repo, command):
    write_script(repo, 'cd "$(dirname "$0")"\ntouch made\ncp version "$PREFIX"')
    repo.commit("Add the script")
    command = command.format(f"'{repo.path}'")
    built = [(build(name, command) / "version").read_text() for name in ("HEAD", "HEAD~")]
    assert built == ["Add the script", "Start"]
    assert repo.git("status", "--porcelain") == ""


def test_a_program_that_trusts_pwd_builds_the_copy(repo, monkeypatch):
    monkeypatch.setenv("PWD", str(repo.path))
    tree = build("HEAD", "printenv PWD")
    assert (tree.parent / "build.log").read_text().strip() == str(tree)


def test_each_revision_is_built_by_its_own_script(repo):
    for flags in ("-O2", "-O0"):
        write_script(repo, f'echo {flags} >"$PREFIX/flags"')
        repo.commit(f"Build with {flags}")
    built = [(build(name) / "flags").read_text().strip() for name in ("HEAD", "HEAD~")]
    assert built == ["-O0", "-O2"]


def test_commits_on_local_main_are_compared_with_what_was_pushed(repo):
    pushed = repo.git("rev-parse", "HEAD")
    repo.git("update-ref", "refs/remotes/origin/main", pushed)
    local = repo.commit("Slow")
    repo.write("notes.txt")
    assert Repository(repo.path).merge_base(".") == pushed
    repo.git("switch", "--quiet", "--create", "feature")
    repo.commit("A feature")
    assert Repository(repo.path).merge_base(".") == local


@pytest.mark.parametrize("change", ["CFLAGS", "MY_OWN_SWITCH", "on the PATH", "in the script"])
def test_a_build_is_reused_with_a_notice_until_a_variable_or_a_compiler_changes(
    repo, tmp_path, monkeypatch, capsys, change
):
    compilers = {"on the PATH": tmp_path / "bin/gcc", "in the script": tmp_path / "opt/clang-19"}
    for compiler in compilers.values():
        compiler.parent.mkdir()
        compiler.write_text("version 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    write_script(repo, f"CC={compilers['in the script']}")
    repo.commit("Add the script")
    first = build("HEAD")
    monkeypatch.setenv("SSH_TTY", "/dev/pts/7")
    assert build("HEAD") == first
    notices = capsys.readouterr().err
    if change in compilers:
        compilers[change].write_text("version 1.1")
    else:
        monkeypatch.setenv(change, "-O0")
    assert build("HEAD") != first
    assert (notices.count("Building"), notices.count("Reusing the build of")) == (1, 1)


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_serves_one_revision_with_what_it_compiled_for_another(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    repo.write("main.c", "int main(void) { return 0; }\n")
    write_script(repo, 'ccache gcc -g -c "$PWD/main.c"')
    for subject in ("First", "Second"):
        build(repo.commit(subject))
    counts = subprocess.check_output(["ccache", "--print-stats"], text=True)
    assert "cache_miss\t1\n" in counts


@pytest.mark.parametrize("start", ["timeout 100", "setsid --wait", "setsid --fork"])
def test_nothing_of_a_build_outlives_a_killed_gate(suite, repo, start):
    pid_file = suite.folder / "pid"
    repo.write("compile", f'#!/bin/sh\necho $$ >"{pid_file}"\nexec sleep 100\n')
    write_script(repo, f"{start} ./compile\nsleep 100")
    options = f"--repo={repo.path}", f"--build={repo.path}/build.sh", "--ovs=git:."
    with subprocess.Popen(suite.command("gate", *options), cwd=suite.folder) as gate:
        while not (pid_file.exists() and pid_file.read_text()):
            assert gate.poll() is None
            time.sleep(0.05)
        gate.kill()
    compiler, deadline = Path(f"/proc/{pid_file.read_text().strip()}"), time.monotonic() + 20
    while compiler.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_builds_temporary_files_are_in_the_cache_and_go_with_it(repo):
    write_script(repo, "mktemp >left")
    tree = build(".")
    left = Path((tree / "left").read_text().strip())
    assert (left.is_relative_to(tree.parent), left.exists()) == (True, False)


def test_a_daemon_ends_with_the_build_that_started_it(repo):
    daemon = "setsid --fork sh -c 'echo $$ >pid; exec sleep 100'"
    write_script(repo, f"{daemon}\nuntil [ -s pid ]; do sleep 0.01; done")
    assert not Path("/proc", (build(".") / "pid").read_text().strip()).exists()


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_gives_a_revision_that_it_never_checked_out(
    repo, tmp_path, monkeypatch, left_out
):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    repo.commit("Second")
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "a:clone"
    repo.git("clone", "--quiet", f"--filter={left_out}", repo.path.as_uri(), clone)
    before = set(clone.rglob("*"))
    assert (build("HEAD~", "git fsck", str(clone)) / "version").read_text() == "Start"
    assert set(clone.rglob("*")) == before


def test_root_builds_from_another_users_checkout_that_it_has_declared_safe(repo):
    subprocess.check_call(["chown", "-R", "nobody", repo.path])
    with pytest.raises(BadInput, match="dubious ownership"):
        build("HEAD", "true")
    repo.git("config", "--global", "safe.directory", repo.path)
    assert (build("HEAD", "true") / "version").read_text() == "Start"


def test_a_root_shell_from_sudo_builds_roots_repository_as_root(repo, monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(NOBODY))
    monkeypatch.setenv("SUDO_GID", str(NOBODY))
    prefix = build("HEAD", str(repo.script))
    assert repo.builds == ["root Start"]
    assert {file.owner() for file in prefix.parents[2].rglob("*")} == {"root"}


@pytest.mark.parametrize("foreign_path", ["fabricbench.toml", "."])
def test_another_users_project_file_is_refused_by_gits_rule(
    repo, tmp_path, monkeypatch, foreign_path
):
    shared = tmp_path / "shared"
    for name in (".git", "mine"):
        (shared / name).mkdir(parents=True)
    (shared / "fabricbench.toml").write_text('tolerance = "60%"')
    os.chown(shared / foreign_path, NOBODY, NOBODY)
    monkeypatch.chdir(shared / "mine")
    with pytest.raises(BadInput, match="owned by another user"):
        with_defaults(RunDescription())
    with monkeypatch.context() as under_sudo:
        under_sudo.setenv("SUDO_UID", str(NOBODY))
        assert with_defaults(RunDescription()).options.tolerance == "60%"
    repo.git("config", "--global", "safe.directory", shared)
    assert with_defaults(RunDescription()).options.tolerance == "60%"
    repo.git("config", "--global", "--add", "safe.directory", "")
    with pytest.raises(BadInput, match="owned by another user"):
        with_defaults(RunDescription())


def test_a_failed_build_shows_no_password(repo):
    write_script(repo, 'echo "logging in with $2"; exit 1')
    with pytest.raises(BadInput, match="logging in with") as failure:
        build(".", "./build.sh --password 'hunter two'")
    assert "hunter" not in str(failure.value)


# This program evaluates each of its arguments, and prints the error if the disk was full.
ON_A_FULL_DISK = """
import sys
from fabricbench.errors import DiskFull
from fabricbench.model.options import Options
from fabricbench.plugin.revision_options import read_source
from fabricbench.plugin.target_options import checked_target

def build(name, command="true"):
    read_source(Options(repo=".", build=command)).product_of(name, "ovs")

for attempt in sys.argv[1:]:
    try:
        eval(attempt)
    except DiskFull as error:
        print(error)
"""


def packages_of(file, folder):
    """Return a .deb and an .rpm that hold just this file."""
    root = folder / "root"
    (root / "DEBIAN").mkdir(parents=True)
    (root / "DEBIAN/control").write_text("Package: a1\nVersion: 1\nArchitecture: all\n")
    shutil.copy(file, root)
    deb = folder / "ovs.deb"
    subprocess.check_call(["dpkg-deb", "-Znone", "--build", root, deb])

    shutil.rmtree(root / "DEBIAN")
    rpm = folder / "ovs.rpm"
    header = "Name: ovs\nVersion: 1\nRelease: 1\nSummary: t\nLicense: t\n"
    spec = folder / "ovs.spec"
    spec.write_text(f"{header}%description\nt\n%files\n/{file.name}")
    macros = {"_topdir": folder, "_rpmdir": folder, "_rpmfilename": rpm.name}
    defines = [f"--define={name} {value}" for name, value in macros.items()]
    subprocess.check_call(["rpmbuild", "-bb", f"--buildroot={root}", *defines, spec])
    return deb, rpm


def test_a_full_disk_is_one_line_that_names_the_cause(repo, tmp_path):
    (repo.path / "large").write_bytes(b"x" * (8 << 20))  # it packs well, so the checkout fails
    repo.commit("Add padding")
    (repo.path / "large").write_bytes(os.urandom(4 << 20))
    repo.commit("Add noise")
    repo.git("mv", "large", "untracked")
    repo.git("rm", "--quiet", "--cached", "untracked")
    repo.git("commit", "--quiet", "-m", "Stop tracking it")
    deb, rpm = packages_of(repo.path / "untracked", tmp_path)
    attempts = [
        f"checked_target('ovs', {str(rpm)!r})",
        "build('HEAD~2')",
        "build('HEAD~')",
        "build('.')",
        "build('HEAD', 'dd if=/dev/zero of=object bs=1M count=8')",
        f"checked_target('ovs', {str(deb)!r})",
        f"checked_target('kernel', {str(deb)!r})",
    ]

    (tmp_path / "a cache").mkdir()
    small_cache = 'mount -t tmpfs -o size=3M small "$XDG_CACHE_HOME" && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", small_cache, "sh", sys.executable, "-c"]
    errors = subprocess.check_output([*command, ON_A_FULL_DISK, *attempts], text=True)
    causes = [line.partition(" while")[0] for line in errors.splitlines()]
    assert causes == ["No space left on device"] * len(attempts)


def test_fedoras_packages_have_the_switch_in_bin(suite):
    prefix = suite.copy_of_ovs("unpacked/usr")
    switch = (prefix / "bin/ovs-vswitchd").rename(prefix / "bin/ovs-vswitchd.nodpdk")
    assert find_ovs(prefix.parent).switch == switch
