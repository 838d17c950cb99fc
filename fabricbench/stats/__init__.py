"""Pure statistics. Nothing here knows a network."""
