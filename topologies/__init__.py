"""Each module here has pure functions that turn parameters into a Topology."""
