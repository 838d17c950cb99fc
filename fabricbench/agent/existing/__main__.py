"""The agent's process under --between. The channel to pytest is descriptor 0."""

import os
from contextlib import suppress
from multiprocessing.connection import Connection

from fabricbench.agent.answering import answer
from fabricbench.agent.existing.service import RemoteService

ends = RemoteService()
channel = Connection(os.dup(0))
with suppress(EOFError, ConnectionError):  # pytest has closed the channel.
    while True:
        envelope = channel.recv()
        service = ends if envelope.sandbox is None else ends.repeat(envelope.sandbox)
        channel.send(answer(service, envelope))
