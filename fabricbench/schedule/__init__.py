"""What a run will measure, in what order and how often. Nothing here builds or measures."""
