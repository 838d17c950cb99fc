"""Tell whether two kernels hold the same code, however they were signed, packed or named."""

import struct
from pathlib import Path

from fabricbench.host.packages import require_libarchive
from fabricbench.host.program_contents import Program, are_alike
from fabricbench.model.images import Kernel
from fabricbench.target.images.modules import loadable_modules

# The x86 boot protocol's header (Documentation/arch/x86/boot.rst).
_SETUP_SECTORS_AT, _PAYLOAD_AT, _SECTOR_BYTES = 0x1F1, 0x248, 512
_GZIP = b"\x1f\x8b"


def are_same_kernel(ours: Kernel, theirs: Kernel) -> bool:
    if ours == theirs:
        return True
    our_modules, their_modules = loadable_modules(ours.modules), loadable_modules(theirs.modules)
    return (
        our_modules.keys() == their_modules.keys()
        and _unpack_alike(_payload(ours.image), _payload(theirs.image))
        and all(
            _unpack_alike(file.read_bytes(), their_modules[place].read_bytes())
            for place, file in our_modules.items()
        )
    )


def _payload(image: Path) -> bytes:
    """Return the compressed kernel in a bzImage, or the whole image if it names none."""
    content = image.read_bytes()
    offset, length = struct.unpack_from("<II", content, _PAYLOAD_AT)
    start = (content[_SETUP_SECTORS_AT] + 1) * _SECTOR_BYTES + offset
    payload = content[start : start + length]
    if not payload.startswith(_GZIP):  # the unpacked size follows, which only gzip's format holds
        payload = payload[:-4]
    return payload or content


def _unpack_alike(ours: bytes, theirs: bytes) -> bool:
    return ours == theirs or are_alike(Program(_unpacked(ours)), Program(_unpacked(theirs)))


def _unpacked(content: bytes) -> bytes:
    """Undo any compression. What cannot be unpacked is compared as it is."""
    require_libarchive()
    import libarchive

    try:
        with libarchive.memory_reader(content, format_name="raw") as archive:
            return b"".join(block for entry in archive for block in entry.get_blocks(1 << 20))
    except libarchive.ArchiveError:
        return content
