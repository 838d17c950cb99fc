"""Probes that run the standard tools: every peak, and the flows of `--traffic tools`."""
