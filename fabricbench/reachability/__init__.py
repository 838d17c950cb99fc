"""Choose what to try along a fabric's paths, and judge what got through on each side."""
