"""What programs can be written against, as JSON. It runs in a checkout of any release.

usage: python surface.py python|commands
"""

import inspect
import json
import re
import subprocess
import sys
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

ENGINE = ("api", "topology", "bench", "claims", "change", "sweep")
TOPOLOGIES = (
    *("density", "docker_network", "endpoints", "hybrid_port", "namespace_link"),
    *("neutron_flows", "ovs_chain", "udp_sweep", "vm_wiring"),
)
COMMANDS = ("doctor", "report", "selfcheck", "calibrate", "bisect", "bisect-step")
SELECTIONS = (
    "--datapath=userspace",
    "--datapath=kernel --against=self --streams=1,2 --offloads=on,off",
    "--datapath=kernel --profile=published --metrics=all --bridges=1,2 --endpoints=namespace",
)


def parameters(function):
    """In order. An optional one has its default, where that is a plain value."""

    def default(value):
        is_plain = isinstance(value, str | int | float | tuple | None)
        return "" if value is inspect.Parameter.empty else f"={value!r}" if is_plain else "=..."

    found = inspect.signature(function).parameters.values()
    return [f"{each.name}{default(each.default)}" for each in found if each.name != "self"]


def signatures(module, names):
    found = {}
    for name in names:
        value = getattr(module, name)
        is_callable = inspect.isfunction(value) or is_dataclass(value)
        found[name] = parameters(value) if is_callable and callable(value) else []
    return found


def own_names(module):
    """Those that the module defines."""
    source = inspect.getsource(module)
    defined = re.findall(r"^(?:def |class )?([A-Za-z]\w*)(?:\(|:| =)", source, re.MULTILINE)
    return getattr(module, "__all__", [name for name in defined if hasattr(module, name)])


def digests():
    """Baselines find a fabric by these."""
    modules = {name: import_module(f"topologies.{name}") for name in TOPOLOGIES}
    density, docker, chain = (modules[name] for name in ("density", "docker_network", "ovs_chain"))
    kinds, both = ("vm", "namespace"), (True, False)
    built = [
        *(chain.chain(n, link, on) for n in (1, 2, 9) for link in chain.LINKS for on in both),
        chain.chain(1, idle=8),
        *(make(on) for make in modules["namespace_link"].WIRINGS.values() for on in both),
        *(make() for make in (*docker.NETWORKS.values(), *modules["udp_sweep"].FABRICS.values())),
        *map(docker.published, docker.WAYS_TO_PUBLISH),
        *(make(kind) for make in modules["vm_wiring"].WIRINGS.values() for kind in kinds),
        *(density.compute_nodes(density.Scenario(2, neighbour_rules=3), kind) for kind in kinds),
    ]
    return {each.name: each.digest for each in built}


def python():
    names = [f"fabricbench.{each}" for each in ENGINE] + [f"topologies.{n}" for n in TOPOLOGIES]
    modules = {name: import_module(name) for name in names}
    pinned = Path(__file__).with_name("python.json").read_text()
    wanted = json.loads(pinned)["signatures"] if pinned else {}
    return {
        "signatures": {
            name: signatures(each, wanted.get(name) or own_names(each))
            for name, each in modules.items()
        },
        "digests": digests(),
    }


def commands():
    def said(*arguments):
        return subprocess.check_output([sys.executable, "-m", *arguments], text=True)

    def flags(text):
        return sorted(set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)))

    ours = said("pytest", "--help").partition("\nfabricbench:\n")[2].partition("\n\n")[0]
    fixtures = said("pytest", "--fixtures", "-q")
    markers = said("pytest", "--markers")
    return {
        "commands": re.findall(r"^  (\S+)", said("fabricbench", "--help"), re.MULTILINE),
        "flags of run": flags(ours),
        **{f"flags of {name}": flags(said("fabricbench", name, "--help")) for name in COMMANDS},
        "fixtures": re.findall(r"^(\w+).* -- (?:fabricbench|fixtures)/", fixtures, re.MULTILINE),
        "markers": re.findall(
            r"^@pytest.mark.((?:change|floor|chart|metrics|full_length|applies)[^:]*):",
            markers,
            re.MULTILINE,
        ),
        **{
            f"tests of {each}": re.findall(
                r".*::.*", said("pytest", "--collect-only", "-q", *each.split())
            )
            for each in SELECTIONS
        },
    }


if __name__ == "__main__":
    sys.path.insert(0, str(Path.cwd()))
    print(json.dumps({"python": python, "commands": commands}[sys.argv[1]](), indent=1))
