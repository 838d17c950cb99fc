"""What a test asserts: floors, ratios, no slower, and offered rates."""
