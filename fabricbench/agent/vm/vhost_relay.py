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

_HEADER = struct.Struct("III")  # request, flags, size of the payload
_SET_VRING_CALL = 13
_MOST_DESCRIPTORS = 8


def relay(public: Path, vpps_own: Path) -> None:
    """Serve one QEMU at `public`, until either side closes."""
    listener = socket.create_server(str(public), family=socket.AF_UNIX)

    def serve() -> None:
        with listener, listener.accept()[0] as qemu, socket.socket(socket.AF_UNIX) as vpp:
            vpp.connect(str(vpps_own))
            _in_background(lambda: _pass_replies(vpp, qemu))
            _pass_requests(qemu, vpp)
            vpp.shutdown(socket.SHUT_RDWR)

    _in_background(serve)


def _pass_requests(qemu: socket.socket, vpp: socket.socket) -> None:
    while True:
        header, descriptors, _, _ = socket.recv_fds(qemu, _HEADER.size, _MOST_DESCRIPTORS)
        if not header:
            return
        request, _, size = _HEADER.unpack(header)
        payload = qemu.recv(size, socket.MSG_WAITALL)
        if request == _SET_VRING_CALL:
            descriptors = list(map(_pipe_to, descriptors))
        socket.send_fds(vpp, [header + payload], descriptors)
        for each in descriptors:
            os.close(each)


def _pass_replies(vpp: socket.socket, qemu: socket.socket) -> None:
    while reply := vpp.recv(4096):
        qemu.sendall(reply)


def _pipe_to(eventfd: int) -> int:
    ours, vpps = os.pipe()

    def pass_signals() -> None:
        while os.read(ours, 4096):
            os.eventfd_write(eventfd, 1)
        os.close(ours)
        os.close(eventfd)

    _in_background(pass_signals)
    return vpps


def _in_background(work: Callable[[], None]) -> None:
    def quietly() -> None:
        with suppress(OSError):  # a VM or a VPP that dies is reported by its own driver
            work()

    Thread(target=quietly, daemon=True).start()
