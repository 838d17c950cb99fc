"""What a machine can run, and what will disturb it. Nothing here builds or loads anything."""
