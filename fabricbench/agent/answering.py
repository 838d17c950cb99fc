"""Carry out a request, and turn whatever comes of it into a reply."""

import pickle
import traceback

from fabricbench import errors
from fabricbench.model.messages import Envelope, FabricService, Reply, TargetService


def answer(service: TargetService | FabricService, envelope: Envelope) -> Reply:
    """Have the service carry out the request in an envelope, and return its value or error."""
    try:
        return Reply(envelope.serial, pickle.loads(envelope.request).ask(service))
    except errors.FabricbenchError as error:
        # A suite's own subclass came here by value, and could not go back by name.
        # So send the nearest of our own classes that it is derived from.
        our_class = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
        return Reply(envelope.serial, error=our_class(str(error)))
    except Exception as error:
        text = f"the agent failed: {error!r}\n{traceback.format_exc()}"
        return Reply(envelope.serial, error=errors.FabricError(text))
