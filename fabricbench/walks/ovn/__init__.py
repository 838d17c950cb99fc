"""The scripts that walk ovn-northd and ovn-controller."""
