"""Stand between an emulated QEMU and VPP on a vhost-user socket, so that interrupts arrive.

VPP signals a guest through an eventfd, and then reads that eventfd itself. KVM has taken the
signal by then, but an emulating QEMU has not, and loses it. So VPP gets a pipe in its place.
Packets still go through shared memory.
"""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

_HEADER = struct.Struct("III")  # It holds the request, the flags and the size of the payload.
_SET_VRING_CALL = 13
_MOST_DESCRIPTORS = 8


def relay(qemu_socket: Path, vpp_socket: Path) -> None:
    """Accept one QEMU, and relay between it and VPP in the background until either side closes."""
    listener = socket.create_server(str(qemu_socket), family=socket.AF_UNIX)

    def serve() -> None:
        with listener, listener.accept()[0] as qemu, socket.socket(socket.AF_UNIX) as vpp:
            vpp.connect(str(vpp_socket))
            _in_background(lambda: _pass_replies(vpp, qemu))
            _pass_requests(qemu, vpp)
            vpp.shutdown(socket.SHUT_RDWR)

    _in_background(serve)


def _pass_requests(qemu: socket.socket, vpp: socket.socket) -> None:
    """Pass QEMU's messages on to VPP, with a pipe in place of each eventfd for interrupts."""
    while True:
        header, descriptors, _, _ = socket.recv_fds(qemu, _HEADER.size, _MOST_DESCRIPTORS)
        if not header:
            return
        request, _, size = _HEADER.unpack(header)
        payload = qemu.recv(size, socket.MSG_WAITALL)
        if request == _SET_VRING_CALL:
            descriptors = list(map(_pipe_to, descriptors))
        socket.send_fds(vpp, [header + payload], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _pass_replies(vpp: socket.socket, qemu: socket.socket) -> None:
    while reply := vpp.recv(4096):
        qemu.sendall(reply)


def _pipe_to(eventfd: int) -> int:
    """Return the writing end of a new pipe. Each write to it signals the eventfd."""
    reading_end, writing_end = os.pipe()

    def pass_signals() -> None:
        while os.read(reading_end, 4096):
            os.eventfd_write(eventfd, 1)
        os.close(reading_end)
        os.close(eventfd)

    _in_background(pass_signals)
    return writing_end


def _in_background(work: Callable[[], None]) -> None:
    """Do some work in a thread of its own, which ends silently when a connection breaks."""

    def quietly() -> None:
        with suppress(OSError):  # A VM or a VPP that dies is reported by its own driver.
            work()

    Thread(target=quietly, daemon=True).start()
