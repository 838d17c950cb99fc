"""All that runs on a target: sandboxes, the fabrics in them, and their traffic."""
