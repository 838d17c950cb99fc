"""Requests to a target and their replies. Several may be under way, and each has a deadline."""

import pickle
import socket
import struct
import time
from itertools import count
from multiprocessing.connection import Connection

from fabricbench.errors import FabricError
from fabricbench.model.messages import BuildFabric, Envelope, Reply
from fabricbench.target.pickling import pickled
from fabricbench.target.transport import Transport

# A message that stalls halfway gives an error after a minute. This is a `struct timeval`.
_STALL_TIMEOUT = struct.pack("ll", 60, 0)


class Channel:
    """Carries numbered requests to a target's agent, and matches the replies to them.

    The target is paused whenever no request is under way.
    """

    def __init__(self, transport: Transport, name: str, seconds_to_start: float = 0) -> None:
        """`seconds_to_start` is added to each deadline until the target's first reply."""
        self._transport = transport
        self._seconds_to_start = seconds_to_start
        self._name = name
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            transport.channel.setsockopt(socket.SOL_SOCKET, option, _STALL_TIMEOUT)
        self._connection = Connection(transport.channel.detach())
        self._serials = count()
        self._unanswered: set[int] = set()
        self._replies: dict[int, Reply] = {}
        self._paused = False
        self.closed_because: str | None = None

    def send(self, sandbox: int | None, request: object) -> int:
        """Send a request to a sandbox, or to the server if None, and return its serial number."""
        self._require_open()
        # Only a build holds a suite's own code. Other requests take the quicker, plain pickle.
        pack = pickled if isinstance(request, BuildFabric) else pickle.dumps
        envelope = Envelope(next(self._serials), sandbox, pack(request))
        if self._paused:
            self._transport.resume()
            self._paused = False
        try:
            self._connection.send(envelope)
        except OSError:
            raise self._lost("ended") from None
        self._unanswered.add(envelope.serial)
        return envelope.serial

    def receive(self, serial: int, seconds: float) -> object:
        """Wait for the reply to one request, and return its value or raise its error.

        Replies to other requests that come meanwhile are kept for their own calls.
        """
        seconds += self._seconds_to_start
        deadline = time.monotonic() + seconds
        while serial not in self._replies:
            self._require_open()
            try:
                if not self._connection.poll(max(0, deadline - time.monotonic())):
                    raise self._lost(f"did not answer within {seconds:g} s")
                received = self._connection.recv()
            except (EOFError, OSError):
                raise self._lost("ended") from None
            self._keep(received)
        reply = self._replies.pop(serial)
        if reply.error:
            raise reply.error
        return reply.value

    def close(self, reason: str = "was closed") -> None:
        """End the target, unless it has ended. Later requests fail with this reason."""
        if not self.closed_because:
            self.closed_because = f"{self._name} {reason}"
            self._connection.close()
            self._transport.close()

    def _keep(self, reply: Reply) -> None:
        """Store a reply, and pause the target if it has nothing left to answer."""
        self._seconds_to_start = 0
        self._unanswered.discard(reply.serial)
        self._replies[reply.serial] = reply
        if not self._unanswered:
            self._transport.pause()
            self._paused = True

    def _require_open(self) -> None:
        if self.closed_because:
            raise FabricError(self.closed_because)

    def _lost(self, how: str) -> FabricError:
        """Close the channel, and return an error that shows the target's last output."""
        self.close(f"{how}. Its last output:\n{self._transport.console_tail()}")
        return FabricError(self.closed_because)
