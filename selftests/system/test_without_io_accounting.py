"""WSL2's kernel has no /proc/PID/io. A library in every process of the run takes it away."""

import os
import subprocess

HIDING = """
#include <fcntl.h>
#include <fnmatch.h>
int open64(const char *path, int flags, int mode)
{
    return openat(AT_FDCWD, fnmatch("/proc/*/io", path, 0) ? path : "/proc/none", flags, mode);
}
"""


def test_the_main_job_runs_and_what_needs_it_says_so(suite):
    library = suite.folder / "hiding.so"
    subprocess.check_call(["gcc", "-shared", "-fPIC", "-o", library, suite.file(HIDING, ".c")])
    hidden = os.environ | {"LD_PRELOAD": str(library)}
    main = suite.run("-k", "ovs_chain", "--bridges=1-9", suite.lax, env=hidden)
    assert set(main.outcomes) == {"passed"}, main.output
    tools = suite.one_bridge("--traffic=tools", "--against=self", "--metrics=tcp", env=hidden)
    assert "/proc/PID/io, which this kernel lacks" in tools.said
    assert "Traceback" not in tools.output
