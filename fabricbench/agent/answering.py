"""Carry out a request, and turn whatever comes of it into a reply."""

import pickle
import traceback

from fabricbench import errors
from fabricbench.model.messages import Envelope, FabricService, Reply, TargetService


def answer(service: TargetService | FabricService, envelope: Envelope) -> Reply:
    try:
        return Reply(envelope.serial, pickle.loads(envelope.request).ask(service))
    except errors.FabricbenchError as error:
        # A suite's own subclass came here by value, and could not go back by name.
        kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
        return Reply(envelope.serial, error=kind(str(error)))
    except Exception as error:
        text = f"the agent failed: {error!r}\n{traceback.format_exc()}"
        return Reply(envelope.serial, error=errors.FabricError(text))
