"""Who runs when: protocols, their rounds, and when to stop."""
