"""How bulk TCP flows are set up, whichever program sends them."""

from fabricbench.model.workloads import Form

# An unbounded flow overruns the userspace datapath and stalls on loss.
QUIET_WINDOW_KIB = 100
# Cubic leaves slow start early in some connections, and those stay a fifth slower.
QUIET_CONGESTION = "reno"
# With 128K writes, a third of the instructions copy and clear memory; with these, a tenth.
WRITE_WHEN_COUNTING = 16 * 1024


def flow_settings(form: Form) -> dict[str, str]:
    if form == "quiet":
        return {"congestion": QUIET_CONGESTION, "window": f"{QUIET_WINDOW_KIB}K"}
    return {"congestion": "the target's own"}
