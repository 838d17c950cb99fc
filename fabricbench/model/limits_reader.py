"""The reader of limits files, for callers that have yet to import it from registry/."""

from fabricbench.registry.limits_reader import OwnSuite, load_history_limits, load_limits

__all__ = ["OwnSuite", "load_history_limits", "load_limits"]
