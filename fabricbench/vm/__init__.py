"""The VMs at the ends of a fabric: their image, their libvirt, and the shell inside them."""
