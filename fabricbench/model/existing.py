"""A network that we did not build: its two ends, and the path between them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fabricbench.topology import FIRST_PORT

Scheme = Literal["ssh", "docker", "netns"]
PORTS = range(FIRST_PORT, FIRST_PORT + 16)
"""Of TCP and UDP, at either end."""


@dataclass(frozen=True)
class End:
    scheme: Scheme
    name: str
    user: str = ""
    port: int | None = None
    ssh_config: Path | None = None
    ssh_identity_file: Path | None = None
    timeout: int = 5
    """Seconds to wait for a connection."""

    def __str__(self) -> str:
        """Without how one logs in, which makes it no other end."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{self.scheme}://{name}{f':{self.port}' if self.port else ''}"


@dataclass(frozen=True)
class ExistingNetwork:
    ends: tuple[End, End]
    addresses: tuple[tuple[str, str], ...] = ()
    """One of each end, for each family that was chosen."""
    most_gbit: float | None = None

    @property
    def facts(self) -> dict[str, str]:
        """Runs that differ in these cannot be compared."""
        return {
            "between": " and ".join(map(str, self.ends)),
            "max rate": f"{1000 * self.most_gbit:g} Mbit/s" if self.most_gbit else "none",
        }
