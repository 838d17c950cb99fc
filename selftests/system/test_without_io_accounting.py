"""WSL2's kernel has no /proc/PID/io. A hook in every Python of the run takes it away."""

import os

HOOK = """
import re, sys

def refuse(event, arguments):
    if event == "open" and re.fullmatch(r"/proc/\\\\w+/io", str(arguments[0])):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])

sys.addaudithook(refuse)
"""


def test_the_main_job_runs_and_what_needs_it_says_so(suite):
    (suite.folder / "sitecustomize.py").write_text(HOOK)
    hidden = os.environ | {"PYTHONPATH": f"{suite.folder}:{os.environ['PYTHONPATH']}"}
    main = suite.run("-k", "ovs_chain", "--bridges=1-9", suite.lax, env=hidden)
    assert set(main.outcomes) == {"passed"}, main.output
    tools = suite.one_bridge("--traffic=tools", "--against=self", "--metrics=tcp", env=hidden)
    assert "/proc/PID/io, which this kernel lacks" in tools.output
    assert "Traceback" not in tools.output
