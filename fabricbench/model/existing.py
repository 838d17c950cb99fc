"""These classes describe a network that we did not build, by its two ends."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fabricbench.topology import FIRST_PORT

Scheme = Literal["ssh", "docker", "netns"]
PORTS = range(FIRST_PORT, FIRST_PORT + 16)
"""Probes use these TCP and UDP ports at either end."""


@dataclass(frozen=True)
class End:
    """This is one end of --between, and the way to log in to it."""

    scheme: Scheme
    name: str
    user: str = ""
    port: int | None = None
    ssh_config: Path | None = None
    ssh_identity_file: Path | None = None
    timeout: int = 5
    """This is how many seconds to wait for a connection."""

    def __str__(self) -> str:
        """Return the end as a URL without the login, which does not make it another end."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        port = f":{self.port}" if self.port else ""
        return f"{self.scheme}://{name}{port}"


@dataclass(frozen=True)
class ExistingNetwork:
    """This holds what --between and the options that go with it say."""

    ends: tuple[End, End]
    addresses: tuple[tuple[str, str], ...] = ()
    """Each chosen IP version has one pair here, with an address of each end."""
    most_gbit: float | None = None

    @property
    def facts(self) -> dict[str, str]:
        """Return the facts on which two runs must agree to be compared."""
        return {
            "between": " and ".join(map(str, self.ends)),
            "max rate": f"{1000 * self.most_gbit:g} Mbit/s" if self.most_gbit else "none",
        }
