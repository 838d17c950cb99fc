"""The package, built from its sources alone."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_wheel_is_built_with_no_system_compiler_and_its_generator_runs(tmp_path):
    ignored = shutil.ignore_patterns(".*", "bin", "build", "results", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={tmp_path}", source]
    subprocess.run(pip, env=os.environ | {"PATH": "/nowhere"}, check=True, timeout=1800)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        generators = [entry for entry in wheel.infolist() if "/bin/generator-" in entry.filename]
        assert len(generators) == 2
        for generator in generators:
            mode = generator.external_attr >> 16
            assert mode & 0o111 == 0o111
        native = wheel.extract(f"fabricbench/host/bin/generator-{os.uname().machine}", tmp_path)
    Path(native).chmod(0o755)
    assert subprocess.run([native], capture_output=True).stderr.startswith(b"usage: ")
