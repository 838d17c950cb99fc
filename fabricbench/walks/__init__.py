"""Walks: seeded scripts that run all that the daemons declare, and the detectors that judge them.

Nothing here runs a program. `claims/walking.py` gives each script to both sides.
"""
