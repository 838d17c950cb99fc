"""This package deals with this machine's programs, kernel, cache and lock, and knows no fabric."""
