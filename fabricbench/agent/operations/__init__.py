"""What the operations of agent/workloads/operations/ are made from."""
