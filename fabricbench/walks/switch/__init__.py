"""The scripts that walk ovs-vswitchd."""
