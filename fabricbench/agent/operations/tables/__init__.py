"""The kernel's own tables, each in several shapes, and the one operation that measures them."""
