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


def test_a_plain_run_works_without_it_and_the_standard_tools_say_that_they_need_it(suite):
    library = suite.folder / "hiding.so"
    subprocess.check_call(["gcc", "-shared", "-fPIC", "-o", library, suite.file(HIDING, ".c")])
    hidden = os.environ | {"LD_PRELOAD": str(library)}
    plain = suite.run("-k", "ovs_chain", "--bridges=1-9", suite.lax_limits, env=hidden)
    assert set(plain.outcomes) == {"passed"}, plain.output
    tools = suite.one_bridge("--traffic=tools", "--against=self", "--metrics=tcp", env=hidden)
    assert "/proc/PID/io, which this kernel lacks" in tools.said
    assert "Traceback" not in tools.output
