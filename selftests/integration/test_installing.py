"""A new user installs from a wheel or from git, may lack root, and brings a fabric of their own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

pytestmark = pytest.mark.apart
ROOT = Path(__file__).parents[2]
NOBODY = 65534
SMOKE = ("-k", "namespace_link and floor", "--profile=smoke")


def call(*argv, **options):
    options["env"] = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(argv, capture_output=True, text=True, timeout=900, **options)


def wheel(folder):
    return next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"]))


def git_url(folder):
    """Commit a copy of the files as they are, with the compiled generator, and return its URL."""
    copy = folder / "repository"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "results", "__pycache__")
    )
    for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
        call("git", "-c", "user.name=x", "-c", "user.email=x@invalid", *step, cwd=copy, check=True)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_fabricbench_is_one_package_and_runs_from_an_empty_folder(tmp_path, source):
    venv = tmp_path / "venv"
    empty = tmp_path / "empty"
    call(sys.executable, "-m", "venv", "--without-pip", venv, check=True)
    (site,) = venv.glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    done = call(*pip, "--ignore-installed", f"--prefix={venv}", source(tmp_path))
    assert done.returncode == 0, done.stderr
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"fabricbench"}
    assert (venv / "bin/fabricbench").exists()
    # The dependencies come from our own environment, whose .pth files are not read this way.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (site / "fixtures").mkdir()  # as PyPI's unrelated package of that name
    (site / "fixtures/__init__.py").touch()
    empty.mkdir()
    python = venv / "bin/python"
    chosen = ("-k", "ovs_chain", "--bridges", "2")
    done = call(
        python, venv / "bin/fabricbench", "run", *chosen, "--profile=smoke", "-v", cwd=empty
    )
    assert done.returncode == 0, done.stdout
    assert f"rootdir: {site}" in done.stdout
    assert [path.name for path in empty.iterdir()] == ["results"]
    assert not list(site.rglob(".pytest_cache"))
    (stored,) = empty.glob("results/*/results.json")
    in_checkout = call(sys.executable, "-m", "pytest", "--co", "-q", *chosen, cwd=ROOT).stdout
    ids = [test["test"] for test in json.loads(stored.read_text())["tests"]]
    assert ids == [line for line in in_checkout.splitlines() if "::" in line]
    unrelated = call(python, "-m", "pytest", "--help", cwd=tmp_path).stdout
    assert "--junit-xml" in unrelated
    assert "--gate" not in unrelated


def test_requirements_txt_lists_everything_but_the_linters():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "lint"]
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    listed = {line for line in lines if line and not line.startswith("#")}
    assert listed == set(project["dependencies"]).union(*extras)


def test_results_made_under_sudo_belong_to_the_user(suite):
    environment = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    file_of_root = suite.folder / "roots own"
    file_of_root.touch()
    more = ("--html=page.html", "--junitxml=ci/junit.xml", "--benchmark-json=b.json")
    assert suite.call("run", *SMOKE, env=environment).returncode == 0
    assert suite.call("run", *SMOKE, *more, env=environment).returncode == 0
    made = set(suite.folder.rglob("*")) - {file_of_root}
    assert {"report.html", "pytest.html", "style.css", "junit.xml"} < {path.name for path in made}
    assert {path.stat().st_uid for path in made} == {NOBODY}
    assert suite.call("run", *SMOKE, "--html=.", env=environment).returncode == 4
    assert file_of_root.stat().st_uid == suite.folder.stat().st_uid == 0


def test_the_example_fabric_is_short_and_gets_the_gate_and_the_report(suite):
    folder = shutil.copytree(ROOT / "examples/own_fabric", suite.folder / "mine")
    test = folder / "test_router.py"
    assert len(test.read_text().splitlines()) <= 20
    pytest_ = [sys.executable, "-m", "pytest", "--gate"]
    # Every machine meets the first limit, and none meets the second.
    for limit, status in (("0.001", 0), ("1000", 1)):
        original = (ROOT / "examples/own_fabric" / test.name).read_text()
        test.write_text(original.replace(">= 0.33", f">= {limit}"))
        done = subprocess.run([*pytest_, f"--results={limit}"], cwd=folder, capture_output=True)
        assert done.returncode == status, done.stdout
        assert "routed / direct" in (folder / limit / "report.html").read_text()


def test_without_root_what_can_run_does_and_the_rest_gets_a_sudo_line(suite):
    # This user has no capability, and still owns the files that the test needs to read.
    plain_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    chosen = "(namespace_link and floor and linux_bridge) or (docker and floor and 1-tcp-nat)"
    ran = suite.run("-k", chosen, "--profile=smoke", before=plain_user)
    assert (ran.status, ran.outcomes) == (0, ["skipped", "passed"]), ran.output
    line = f"sudo {sys.executable} -m fabricbench run -k '{chosen}' --profile=smoke"
    assert f"type: {line} " in ran.said


def test_run_says_which_services_it_installs_and_keeps_them_from_starting(suite):
    environment = suite.stand_in(
        "apt-get", "/usr/sbin/policy-rc.d ovs start; echo policy $?; exit 1"
    )
    script = """
        mount -t tmpfs run /run; mkdir /run/upper /run/work
        mount -t overlay -o lowerdir=/usr/sbin,upperdir=/run/upper,workdir=/run/work sbin /usr/sbin
        rm -f /usr/sbin/ovs-vswitchd /usr/sbin/policy-rc.d
        "$0" -k ovs_chain 2>&1 || ls /usr/sbin/policy-rc.d 2>&1 || :
    """
    argv = ["unshare", "--mount", "--net", "sh", "-ec", script, ROOT / "run"]
    environment["XDG_CACHE_HOME"] = str(suite.folder)
    printed = subprocess.check_output(argv, env=environment, text=True)
    log = suite.folder / "fabricbench/install.log"
    unwrapped = printed.replace("\n", "")
    assert str(log) in unwrapped
    assert "left stopped and disabled: openvswitch-switch.service" in unwrapped
    # policy-rc.d forbids a start with status 101, and is removed again afterwards.
    assert "policy 101" in log.read_text()
    assert "policy 101" in printed
    assert "No such file" in printed.splitlines()[-1]
