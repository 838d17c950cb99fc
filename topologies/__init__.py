"""Pure functions: parameters in, a Topology out."""
