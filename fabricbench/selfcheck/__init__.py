"""Measure the gate itself: how often it is wrong on this machine, and how fast it decides."""
