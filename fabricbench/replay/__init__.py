"""Capture a host, read what was saved of one, and make its twin."""
