"""This machine: its programs, kernel, cache and lock. Nothing here knows a fabric."""
