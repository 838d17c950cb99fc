"""What the probes of agent/workloads/ are made from: their base classes, routes and scheduling."""
