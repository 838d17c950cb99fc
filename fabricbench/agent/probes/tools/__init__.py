"""What is shared by the probes that run a standard tool, such as iperf3, and not our generator."""
