"""Revisions of a git repository, built by the user's own command and cached."""
