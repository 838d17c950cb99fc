"""The commands of the first guide, as they are written there."""

import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_each_block_ends_as_the_guide_says(tmp_path):
    (tmp_path / "run").symlink_to(CHECKOUT / "run")
    guide = (CHECKOUT / "docs/change.md").read_text()
    for block in re.findall(r"(?s)```sh\n(.*?)```", guide):
        done = subprocess.run(["sh", "-ec", block], cwd=tmp_path, capture_output=True, text=True)
        is_red = "# exits 1" in block
        assert done.returncode == (1 if is_red else 0), done.stdout + done.stderr
        assert ("nft_do_chain" in done.stdout) == is_red
