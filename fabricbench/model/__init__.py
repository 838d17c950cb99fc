"""This package holds the data that the others exchange, such as targets, limits and results."""
