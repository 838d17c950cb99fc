"""The data that the other packages exchange: targets, workloads, limits, results, messages."""
