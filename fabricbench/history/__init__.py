"""Many stored runs: reading them, and finding the run at which a fabric got slower."""
