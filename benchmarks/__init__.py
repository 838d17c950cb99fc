"""Speed targets. They are measured here, and never asserted in a test."""
