"""The agent for `--between`. It has no sandbox, builds nothing, and runs only our generator."""
