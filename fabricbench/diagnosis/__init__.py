"""Work out why the new side is slower than the old, from what was read of both."""
