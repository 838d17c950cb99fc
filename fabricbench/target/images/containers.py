"""The image of a fabric's containers, and the cgroup of their engine."""

import tarfile
from pathlib import Path

from fabricbench.host.cache import cached_folder
from fabricbench.host.cgroups import Janitor
from fabricbench.host.programs import require, require_binding, require_root
from fabricbench.model.images import ContainerImage
from fabricbench.model.recipe import Preparer
from fabricbench.target.images.tools import fingerprint, folders_for, tool_files
from fabricbench.topology import Topology


class ContainerPreparer(Preparer):
    """Checks that Docker can run, makes the image, and provides a cgroup that is cleaned up."""

    _archive: Path | None = None
    _janitor: Janitor | None = None

    def prepare(self, topology: Topology) -> ContainerImage:
        in_guest = self.target.kernel
        if not self._archive:
            require("dockerd")
            require_binding("docker", extra="docker")
            if not in_guest:
                require_root("Docker")
            self._archive = container_image()
        if in_guest:  # A guest's cgroups end with it, and need no janitor.
            return ContainerImage(self._archive, "fabricbench")
        self._janitor = self._janitor or Janitor()
        return ContainerImage(self._archive, self._janitor.cgroup)

    def close(self) -> None:
        janitor = self._janitor
        self._janitor = None
        if janitor:
            janitor.close()


def container_image() -> Path:
    """Return a cached archive for `docker import`, which holds the traffic tools and `sleep`."""
    files = tool_files("sleep")

    def write(folder: Path) -> None:
        with tarfile.open(folder / "image.tar", "w", dereference=True) as archive:
            for parent in folders_for(files):
                entry = tarfile.TarInfo(str(parent.relative_to("/")))
                entry.type = tarfile.DIRTYPE
                entry.mode = 0o755
                archive.addfile(entry)
            for path in files:
                archive.add(path)

    return cached_folder("tools", f"image-{fingerprint(files)}", write) / "image.tar"
