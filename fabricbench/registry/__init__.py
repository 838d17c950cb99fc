"""Which driver builds each kind of node and link, and which probe measures each workload."""
