"""Every operation can turn the gate red."""

import os
import shlex
import shutil
import subprocess

import pytest

from fabricbench.api import OPERATIONS
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.programs import require

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")
SMALL = ("--flows=2000", "--ports=40")
TWO_PORTS = """0b8ed0aa-67ac-4405-af13-70249a7e8a96
    Bridge br0
        Port one
            Interface one
        Port two
            Interface two
"""
SLOW_MALLOC = """
#include <stddef.h>
void *__libc_malloc(size_t);
void *malloc(size_t size) { for (volatile int n = 0; n < 6000; n++) {} return __libc_malloc(size); }
"""
WASTEFUL_MALLOC = """
#include <stddef.h>
void *__libc_malloc(size_t);
void *malloc(size_t size) { return __libc_malloc(size + 2048); }
"""
ON_THE_SWITCH = '[ "$FABRICBENCH_NODE" = host ] || exit 0\n'
MANY_ROUTES = """seq 0 29999 | awk '{print "route add blackhole 100.64." int($1/256) "." $1%256}' |
    ip -batch -"""
MANY_CHAINS = (
    """{ echo add table ip many; seq 60000 | sed 's/^/add chain ip many c/'; } | nft -f -"""
)


def wrap(program, before):
    """Put shell lines before a program, which stays one process and runs from the same prefix."""
    real = program.parent / "real"
    real.mkdir(exist_ok=True)
    moved = program.rename(real / program.name)
    program.write_text(f'#!/bin/sh\n{before}\nexec {shlex.quote(str(moved))} "$@"\n')
    program.chmod(0o755)


def replace_malloc(suite, source, *programs):
    library = suite.folder / "malloc.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"]
    subprocess.run(build, input=source, text=True, check=True)
    for program in programs:
        wrap(program, f"export LD_PRELOAD={library}")


def twin_rules():
    """Return a dump of the rules for two ports, behind 2,000 rules about other addresses."""
    rules = [f"priority=9,ip,nw_src=172.16.{n // 250}.{n % 250} actions=drop" for n in range(2000)]
    rules += [
        "priority=5,in_port=one actions=output:two",
        "priority=5,in_port=two actions=output:one",
    ]
    return "".join(f" cookie=0x0, table=0, {rule}\n" for rule in rules)


def red_metrics(suite, operations, *change, **options):
    """Gate a change on these operations, and return the metrics that were measured as worse."""
    chosen = (f"--metrics={','.join(operations)}", "--explain=never", "--keep-going", *SMALL)
    ran = suite.run(*change, *chosen, command="gate", **options)
    assert ran.status == 1, ran.output
    assert "was not done" not in ran.said  # which would fail every metric, unmeasured
    return {check["metric"] for check in ran.failed_checks}


def assert_red(suite, operations, *change, **options):
    """Require that the change makes each operation's time or CPU time fail.

    A test ends soon after its first failure, so what it left undecided is gated again.
    """
    while operations:
        red = red_metrics(suite, operations, *change, **options)
        undecided = [name for name in operations if not red & {name, f"{name}_cpu"}]
        assert len(undecided) < len(operations), red
        operations = undecided


def slow_switch(suite):
    """Return the option for a new OVS whose daemons allocate slowly."""
    prefix = suite.copy_of_ovs("slow")
    replace_malloc(suite, SLOW_MALLOC, prefix / "bin/ovs-vswitchd", prefix / "bin/ovsdb-server")
    return f"--ovs={prefix}"


@pytest.mark.parametrize(
    "area", [area for area in OPERATIONS if area not in ("kernel", "ovn", "own_rules")]
)
def test_a_switch_that_allocates_slowly_is_red_on_each_operation(suite, area):
    operations = [name for name in OPERATIONS[area] if name != "policer_rate"]
    assert_red(suite, operations, slow_switch(suite))


def test_a_switch_that_is_slow_to_come_back_lengthens_the_gap(suite):
    prefix = suite.copy_of_ovs("late")
    wrap(prefix / "bin/ovs-vswitchd", '[ "$1" = --version ] || sleep 2')
    # The kernel datapath would go on forwarding its cached flows meanwhile.
    change = (f"--ovs={prefix}", "--datapath=userspace")
    assert "restart_gap" in red_metrics(suite, ["restart"], *change)


def test_a_switch_that_wastes_memory_on_each_rule_is_red(suite):
    prefix = suite.copy_of_ovs("wasteful")
    replace_malloc(suite, WASTEFUL_MALLOC, prefix / "bin/ovs-vswitchd")
    assert "flow_bundle_memory" in red_metrics(suite, ["flow_bundle"], f"--ovs={prefix}")


def test_a_twin_that_allocates_slowly_is_red_on_each_operation(suite):
    """The operations on a bridge's own rules run only on a twin."""
    dumps = suite.folder / "dumps"
    dumps.mkdir()
    (dumps / "show").write_text(TWO_PORTS)
    (dumps / "br0.dump-flows").write_text(twin_rules())
    twin = (f"--replay={dumps}", "--from=one,10.0.0.1", "--to=two,10.0.0.2")
    assert_red(suite, OPERATIONS["own_rules"], slow_switch(suite), *twin)


def test_an_ovn_that_allocates_slowly_is_red_on_each_operation(suite):
    real, prefix = find_ovn(None), suite.folder / "slow"
    for folder, files in (
        ("bin", (real.northd, real.controller)),
        ("share/ovn", real.schemas.values()),
    ):
        (prefix / folder).mkdir(parents=True)
        for file in files:
            shutil.copy(file, prefix / folder)
    replace_malloc(suite, SLOW_MALLOC, *(prefix / "bin").iterdir())
    assert_red(suite, OPERATIONS["ovn"], f"--ovn={prefix}")


@pytest.mark.parametrize(
    ("fault", "operations"),
    [(MANY_CHAINS, ["nft_rules", "nft_sets"]), (MANY_ROUTES, ["route_change", "namespace_churn"])],
    ids=["chains", "routes"],
)
def test_a_large_table_that_every_change_reads_again_is_red(suite, fault, operations):
    assert_red(suite, operations, f"--tune={suite.script(ON_THE_SWITCH + fault)}")


def test_an_ipset_that_does_its_work_four_times_is_red(suite):
    real = require("ipset")
    is_marked = f'[ "$1" = restore ] && {real} list slow >&2'
    again = f'{is_marked} && for n in 1 2 3; do {real} -exist "$@"; done'
    environment = suite.stand_in("ipset", f'{again}\nexec {real} -exist "$@"')
    marked = suite.script(f"{ON_THE_SWITCH}ipset create slow hash:ip")
    assert_red(suite, ["ipsets"], f"--tune={marked}", env=environment)


IN_A_GUEST = pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb")


@pytest.mark.parametrize(
    ("operation", "tool", "options"),
    [
        ("meter_rate", "ovs-ofctl", []),
        pytest.param("policer_rate", "ovs-vsctl", [f"--kernel={KERNEL}"], marks=IN_A_GUEST),
    ],
)
@pytest.mark.parametrize(
    ("edit", "count"),
    [(r"s/rate=10*\\b/&0/", "excess"), (r"s/rate=4294968/rate=1/", "loss_4g")],
    ids=["too high", "cut to 32 bits"],
)
def test_a_rate_limit_that_is_set_wrongly_is_red(suite, operation, tool, options, edit, count):
    prefix = suite.copy_of_ovs("wrong")
    shutil.copy(require(tool), prefix / "bin")
    wrap(
        prefix / "bin" / tool,
        f'for word; do set -- "$@" "$(printf %s "$word" | sed "{edit}")"; shift; done',
    )
    change = (f"--ovs={prefix}", "--against=ovs=/usr", *options)
    assert f"{operation}_{count}" in red_metrics(suite, [operation], *change)
