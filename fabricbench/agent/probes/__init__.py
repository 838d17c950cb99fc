"""The bundled probes: one for each workload."""
