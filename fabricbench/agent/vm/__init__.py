"""The VMs at the ends of a fabric: their libvirt, and the shell inside them."""
