"""These scripts measure our speed targets, which no test asserts."""
