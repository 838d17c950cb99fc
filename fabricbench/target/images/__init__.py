"""What containers and VMs start from. It is made outside the sandbox, and cached."""
