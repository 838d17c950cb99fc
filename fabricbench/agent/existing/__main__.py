"""The channel to pytest is descriptor 0."""

import os
from contextlib import suppress
from multiprocessing.connection import Connection

from fabricbench.agent.answering import answer
from fabricbench.agent.existing.service import Visits

visits, channel = Visits(), Connection(os.dup(0))
with suppress(EOFError, ConnectionError):
    while True:
        envelope = channel.recv()
        service = visits if envelope.sandbox is None else visits.numbered(envelope.sandbox)
        channel.send(answer(service, envelope))
