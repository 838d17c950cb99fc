"""Two sides with the same programs are refused, and a real change never is."""

import gzip
import lzma
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from fabricbench.cli import bisect, bisect_runs
from fabricbench.cli.child_run import ChildRun
from fabricbench.errors import BadInput
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.model.results import Check, Results
from fabricbench.model.run_description import PYTEST, RunDescription
from fabricbench.plugin.candidates import read_candidates
from fabricbench.plugin.sides import read_sides
from selftests.repository import Repo
from selftests.unit.test_guest_kernel_input import RELEASE, add_modules, image, write

pytestmark = pytest.mark.apart

RECIPES = Path(__file__).parents[2] / "docs/recipes"
SOURCE = """
const char *stamp = STAMP;
const int batch = BATCH;
extern int puts(const char *), rand(void), getpid(void);
int main(void) { puts(stamp); return CALL() + (&batch)[0] < LIMIT; }
"""
USUAL = {"STAMP": '"3.5.0"', "BATCH": 32, "LIMIT": -1, "CALL": "rand"}


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))


def options(*arguments):
    return RunDescription.from_words(PYTEST, [*arguments, "--datapath=userspace"]).options


def is_refused(key, new, old, *more):
    """Tell whether a comparison of these two values of `--KEY` is refused as one with itself."""
    try:
        read_sides(options(f"--{key}={new}", f"--against={key}={old}", *more))
    except BadInput as error:
        assert "with itself" in str(error)
        return True
    return False


def compile_to(program, *flags, **macros):
    """Compile SOURCE with these macros in place of the usual ones, and return the program."""
    defines = [f"-D{name}={value}" for name, value in (USUAL | macros).items()]
    command = ["gcc", "-g", "-xc", "-", "-o", program, *defines, *flags]
    subprocess.run(command, input=SOURCE, text=True, check=True, cwd=program.parent)
    return program.read_bytes()


@pytest.fixture
def prefixes(suite):
    """Return a new and an old prefix of OVS, which are exact copies of each other."""
    old = suite.copy_of_ovs("old")
    return shutil.copytree(old, suite.folder / "new"), old


def test_a_copied_prefix_is_refused_unless_something_else_differs(suite, prefixes):
    assert is_refused("ovs", *prefixes)
    assert not is_refused("ovs", *prefixes, "--against=self")
    assert not is_refused("ovs", *prefixes, f"--tune={suite.script('')}", "--against=tune=none")
    with pytest.raises(BadInput, match="hold the same programs"):
        read_candidates(options(*(f"--candidate=ovs={prefix}" for prefix in ("/usr", *prefixes))))


def test_a_copy_of_the_installed_ovn_is_refused(tmp_path):
    ovn = find_ovn(None)
    for folder, files in (
        ("bin", (ovn.northd, ovn.controller)),
        ("share/ovn", ovn.schemas.values()),
    ):
        (tmp_path / folder).mkdir(parents=True)
        for file in files:
            shutil.copy(file, tmp_path / folder)
    assert is_refused("ovn", tmp_path, "/usr")


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("3.5.1", "3.5.0"),
        ("3.5.0-7-g1a2b3c4", "3.5.0-6-gffee001"),
        ("Feb 11 2026 23:59:01", "Jan  2 2027 07:00:00"),
        ("2026-02-11T23:59:01Z", "2027-01-02T07:00:00Z"),
        ("/opt/new/var/run", "/srv/old/var/run"),
    ],
)
def test_builds_that_differ_in_a_stamp_and_its_build_id_are_refused(prefixes, new, old):
    for prefix, stamp in zip(prefixes, (new, old), strict=True):
        compile_to(prefix / "bin/ovs-vswitchd", STAMP=f'"{stamp}"')
    subprocess.check_call(["strip", prefixes[0] / "bin/ovs-vswitchd"])
    assert is_refused("ovs", *prefixes)


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ({"LIMIT": -2}, {}),
        ({"BATCH": 1}, {}),
        ({"CALL": "getpid"}, {}),
        ({"STAMP": '"ratio=0.5"'}, {"STAMP": '"ratio=0.9"'}),
        ({"STAMP": '"1000000"'}, {"STAMP": '"9000000"'}),
        ({"STAMP": '"10.0.0.1"'}, {"STAMP": '"10.1.0.1"'}),
        ({"STAMP": '"/dev/shm/x"'}, {"STAMP": '"/var/tmp/x"'}),
    ],
)
def test_a_change_of_one_constant_is_measured(prefixes, new, old):
    for prefix, macros in zip(prefixes, (new, old), strict=True):
        compile_to(prefix / "bin/ovs-vswitchd", **macros)
    assert not is_refused("ovs", *prefixes)


def test_a_change_to_a_tool_alone_is_measured(prefixes):
    compile_to(prefixes[0] / "bin/ovs-ofctl")
    assert not is_refused("ovs", *prefixes)


def test_a_change_to_a_library_alone_is_measured(prefixes):
    for prefix, batch in zip(prefixes, (1, 32), strict=True):
        (prefix / "lib").mkdir()
        compile_to(prefix / "lib/libopenvswitch.so", "-shared", "-fPIC", BATCH=batch)
        linking = "-Wl,--no-as-needed", f"-L{prefix}/lib", "-lopenvswitch"
        compile_to(prefix / "bin/ovs-vswitchd", *linking)
    assert not is_refused("ovs", *prefixes)


def test_a_change_behind_the_same_wrapper_is_measured(prefixes):
    for prefix in prefixes:
        (prefix / "bin/ovs-vswitchd").write_text(f'#!/bin/sh\nexec "{prefix}/real" "$@"\n')
        compile_to(prefix / "real")
    assert is_refused("ovs", *prefixes)
    compile_to(prefixes[0] / "real", BATCH=1)
    assert not is_refused("ovs", *prefixes)


def test_a_change_to_a_plugin_alone_is_measured(prefixes):
    for prefix, batch in zip(prefixes, (1, 32), strict=True):
        compile_to(prefix / "driver.so", "-shared", "-fPIC", BATCH=batch)
    assert not is_refused("ovs", *prefixes)


def make_kernel(root, compress, built, batch=32, call="rand"):
    """Lay out a small kernel whose image and module are real programs, and return its root."""
    add_modules(root)
    banner = f'"Linux version {RELEASE} (b@h) {built}"'
    vmlinux = compile_to(root / "vmlinux", STAMP=banner, BATCH=batch)
    payload = compress(vmlinux)
    if compress is not gzip.compress:
        payload += struct.pack("<I", len(vmlinux))
    header = bytearray(image().ljust(0x600, b"\0"))
    header[0x1F1] = 2  # sectors after the first
    struct.pack_into("<II", header, 0x248, 0, len(payload))
    write(root / f"boot/vmlinuz-{RELEASE}", header + payload + f"signed {built}".encode())
    compile_to(root / f"lib/modules/{RELEASE}/kernel/net/openvswitch.ko", "-c", CALL=call)
    return root


@pytest.mark.parametrize(
    ("change", "is_same"), [({}, True), ({"batch": 1}, False), ({"call": "getpid"}, False)]
)
def test_a_kernel_that_was_only_built_again_is_refused(tmp_path, change, is_same):
    old = make_kernel(tmp_path / "old", gzip.compress, "#1 SMP Fri Jan  1 07:00:00 UTC 2027")
    rebuilt = "#2 SMP Sat Jan  2 08:30:00 UTC 2027"
    new = make_kernel(tmp_path / "new", lzma.compress, rebuilt, **change)
    assert is_refused("kernel", new, old, "--clock=instructions") == is_same


def test_the_pull_request_recipe_passes_a_change_to_the_docs_but_no_build_of_other_sources(suite):
    repo = Repo(suite.folder)
    repo.write("fabricbench.toml", 'ovs = "git:HEAD"\nbuild = "../my build.sh"')
    repo.commit("Change only the docs")
    recipe = (RECIPES / "github-ovs-pull-request.yml").read_text()
    command = recipe.partition('fabricbench/run" ')[2].partition("\n\n")[0].split()
    suite.folder = repo.path
    done = suite.call(*command, "--collect-only")
    assert done.returncode == 0, done.stdout
    assert "nothing to compare" in done.stdout, done.stdout
    done = suite.call("gate", "--against=ovs=git:HEAD~", "--collect-only")
    assert done.returncode == 4, done.stdout
    assert "hold the same programs" in done.stdout, done.stdout
    repo.script.write_text(repo.script.read_text().replace("set -e", f"cd '{repo.path}'"))
    done = suite.call(*command, "--collect-only")
    assert done.returncode == 4, done.stdout
    assert "even of an empty tree" in done.stdout, done.stdout


def test_bisect_step_calls_a_commit_with_the_same_programs_good(suite, prefixes):
    done = suite.call("bisect-step", "-k", "one-bridge", "--ovs=new", "--against=ovs=old")
    assert (done.returncode, done.stdout) == (0, "good: both sides hold the same programs\n")


def test_a_bisection_measures_no_commit_that_has_the_good_programs(tmp_path, monkeypatch, capsys):
    repo = Repo(tmp_path)
    measured = []

    commits = [repo.commit(f"Docs {number}") for number in range(3)]
    repo.slow_down()
    commits += [repo.commit("Slow"), repo.commit("More docs")]

    def find_it_slow(run, folder):
        measured.append(run.options.ovs.removeprefix("git:"))
        slow = Check(
            "t", "against", "tcp", 0.5, (0.4, 0.6), 0.9, "fail", "", "", "peak", "forward", 2
        )
        return ChildRun(Results(checks=[slow]))

    monkeypatch.setattr(bisect_runs, "run_in_child", find_it_slow)
    monkeypatch.chdir(repo.path)
    assert bisect.main([*repo.options, "--ovs-revisions=main~5..main"]) == 0
    assert f'First slow: {commits[3][:12]} ("Slow")' in capsys.readouterr().out
    assert set(measured) == set(commits[3:])
    with pytest.raises(BadInput, match="both ends hold the same programs"):
        bisect.main([*repo.options, "--ovs-revisions=main~5..main~2", "--results=other"])


def test_the_recipes_download_every_part_of_a_split_kernel(suite):
    parts = [f"linux-{part}-7.2.1+deb14-amd64" for part in ("image", "base", "binary", "modules")]
    others = ["linux-image-amd64", "linux-base", "linux-base-amd64", "kmod"]
    suite.stand_in("apt-cache", f"printf '%s\\n' {' '.join(others + parts)}")
    environment = suite.stand_in("apt-get", 'shift 2; touch "$@"')
    command = [RECIPES / "download-kernel.sh", "linux-image-amd64", suite.folder / "kernel"]
    subprocess.check_call(command, env=environment)
    assert sorted(file.name for file in (suite.folder / "kernel").iterdir()) == sorted(parts)
