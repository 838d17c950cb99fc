"""A VM's shell, with BusyBox on a socket and no VM around it."""

import socket
import subprocess

import pytest

from fabricbench.agent.vm import shell
from fabricbench.host.programs import require


@pytest.mark.apart
def test_a_reply_that_straddles_the_end_of_a_wait_arrives_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "SCRATCH", tmp_path)
    with socket.socket(socket.AF_UNIX) as port:
        port.bind(str(tmp_path / "port"))
        port.listen()
        vm = shell.VmShell("vm", tmp_path / "port", None, str)
        vm_end, _ = port.accept()
    # The second reply stalls in the middle for longer than the shell's wait of one second.
    script = "echo up; read _; printf nano; sleep 1.5; echo seconds=1 done=2; read _; echo; read _"
    with vm_end, subprocess.Popen([require("busybox"), "sh"], stdin=vm_end, stdout=vm_end):
        try:
            program = vm.spawn(["sh", "-c", script], commanded=True)
            replies = [program.ask(command, 30) for command in (None, "run", "histogram")]
        finally:
            program.kill()
            vm._port.close()
    assert replies == ["up", "nanoseconds=1 done=2", ""]
