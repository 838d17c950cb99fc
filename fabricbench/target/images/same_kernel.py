"""Tell whether two kernels hold the same code, however they were signed, packed or named."""

import struct
from pathlib import Path

from fabricbench.host.packages import require_libarchive
from fabricbench.host.program_contents import Program, are_alike
from fabricbench.model.images import Kernel
from fabricbench.target.images.modules import loadable_modules

# The x86 boot protocol's header (Documentation/arch/x86/boot.rst).
_SETUP_SECTORS_AT = 0x1F1
_PAYLOAD_AT = 0x248
_SECTOR_BYTES = 512
_GZIP = b"\x1f\x8b"


def are_same_kernel(first: Kernel, second: Kernel) -> bool:
    """Say whether two kernels have the same code, in their images and in every usable module."""
    if first == second:
        return True
    first_modules = loadable_modules(first.modules)
    second_modules = loadable_modules(second.modules)
    if first_modules.keys() != second_modules.keys():
        return False
    if not _hold_same_code(_payload(first.image), _payload(second.image)):
        return False
    return all(
        _hold_same_code(file.read_bytes(), second_modules[place].read_bytes())
        for place, file in first_modules.items()
    )


def _payload(image: Path) -> bytes:
    """Return the compressed kernel in a bzImage, or the whole image if it names none."""
    content = image.read_bytes()
    offset, length = struct.unpack_from("<II", content, _PAYLOAD_AT)
    start = (content[_SETUP_SECTORS_AT] + 1) * _SECTOR_BYTES + offset
    payload = content[start : start + length]
    if not payload.startswith(_GZIP):
        # The last four bytes are the unpacked size, which is part of no format but gzip's.
        payload = payload[:-4]
    return payload or content


def _hold_same_code(first: bytes, second: bytes) -> bool:
    """Say whether two ELF files, either of which may be compressed, hold the same code."""
    return first == second or are_alike(Program(_unpacked(first)), Program(_unpacked(second)))


def _unpacked(content: bytes) -> bytes:
    """Undo any compression. What cannot be unpacked is compared as it is."""
    require_libarchive()
    import libarchive

    try:
        with libarchive.memory_reader(content, format_name="raw") as archive:
            blocks = []
            for entry in archive:
                blocks += entry.get_blocks(1 << 20)
            return b"".join(blocks)
    except libarchive.ArchiveError:
        return content
