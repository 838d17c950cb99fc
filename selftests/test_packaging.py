import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def collected(command, folder, path):
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            *command,
            "--collect-only",
            "-q",
            "-k",
            "ovs_chain",
            "--bridges",
            "2",
        ],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(path)},
        capture_output=True,
        text=True,
        check=True,
    )
    return [line for line in done.stdout.splitlines() if "::" in line]


def test_the_wheel_adds_one_name_and_has_the_checkouts_tests(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site, empty = tmp_path / "site", tmp_path / "empty"
    zipfile.ZipFile(wheel).extractall(site)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"fabricbench"}
    for data in ("guest/init.sh", "report/templates/page.html", "suite/limits.toml"):
        assert (site / "fabricbench" / data).is_file()
    empty.mkdir()
    (site / "fixtures").mkdir()  # as PyPI's unrelated package of that name
    (site / "fixtures/__init__.py").touch()
    installed = collected(["fabricbench", "run"], empty, site)
    assert len(installed) == 5
    assert installed == collected(["pytest"], ROOT, "")
    assert not list(empty.iterdir())


def test_requirements_txt_lists_everything_but_the_linters():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "lint"]
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    listed = {line for line in lines if line and not line.startswith("#")}
    assert listed == set(project["dependencies"]).union(*extras)
