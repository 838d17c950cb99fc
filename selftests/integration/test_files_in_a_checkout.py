"""What a gate leaves in a user's checkout."""

import json
import os

import pytest

from fabricbench.plugin.folder import FolderChoice
from selftests.repository import Repo


@pytest.fixture(scope="module")
def checkout(module_suite):
    """Return a repository with passwords in its project file, after a red gate has run in it."""
    outside = module_suite.folder
    repo = Repo(outside)
    repo.slow_down_with_passwords()
    module_suite.folder = repo.path
    environment = os.environ | {"XDG_CACHE_HOME": str(outside / "a cache")}
    options = "--against=ovs=git:HEAD~", f"--junitxml={outside}/junit.xml"
    done = module_suite.call("gate", *options, env=environment)
    assert done.returncode == 1, done.stdout
    return repo


def test_git_status_stays_clean(checkout):
    assert checkout.git("status", "--porcelain") == ""


def test_a_folder_that_the_user_names_can_be_committed(tmp_path):
    repo = Repo(tmp_path)
    FolderChoice(repo.path / "baseline").claim()
    assert repo.git("status", "--porcelain") == "?? baseline/"


def test_no_result_file_holds_a_password(checkout):
    files = [file for file in (checkout.path / "results").rglob("*") if file.is_file()]
    files.append(checkout.path.parent / "junit.xml")
    names = {file.name for file in files}
    assert {"results.json", "report.html", "summary.md", "pytest.html"} <= names
    assert [file for file in files if "hunter2" in file.read_text()] == []


def test_the_results_name_the_project_file(checkout):
    (run,) = (checkout.path / "results").rglob("results.json")
    assert json.loads(run.read_text())["project_file"] == f"{checkout.path}/fabricbench.toml"
    assert "fabricbench.toml" in run.with_name("summary.md").read_text()
