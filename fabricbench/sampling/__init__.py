"""Who runs when: builds, rounds, turns, and when to stop."""
