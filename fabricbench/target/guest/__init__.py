"""Boot a kernel in QEMU on the machine's own files, and run one command in it."""
