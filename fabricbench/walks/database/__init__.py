"""The scripts that walk ovsdb-server."""
