"""This package captures a host, reads what was saved of one, and makes its twin."""
