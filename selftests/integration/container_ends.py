"""Play a machine with two containers, of which only `boxed` has a shell, and run a command.

usage, as the first process of new namespaces: container_ends.py DOCKERD COMMAND...
"""

import subprocess
import sys

from users_engine import start_engine

START_BOXED = """
    mkdir -p /run/image/bin /run/image/tmp && cp "$(command -v busybox)" /run/image/bin
    chroot /run/image /bin/busybox --install -s /bin
    tar -cC /run/image . | docker import - boxed
    docker run -d --name boxed --user 1000 --read-only --tmpfs /tmp:exec,mode=1777 boxed sleep 1h
    pid=$(docker inspect --format '{{.State.Pid}}' boxed)
    nsenter -t $pid -n tc qdisc add dev eth0 root tbf rate 200mbit burst 64k latency 10ms
"""

if __name__ == "__main__":
    start_engine(sys.argv[1])
    subprocess.run(["sh", "-ec", START_BOXED], check=True)
    status = subprocess.run(sys.argv[2:]).returncode
    if status:
        sys.exit(status)
    files_left = subprocess.check_output(["docker", "exec", "boxed", "ls", "-A", "/tmp"], text=True)
    if files_left:
        sys.exit(f"the run left files in the container: {files_left}")
