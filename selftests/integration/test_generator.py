"""The generator runs alone on a loopback, under the address and undefined-behaviour sanitizers."""

import os
import random
import re
import signal
import socket
import struct
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from fabricbench.agent.namespace import restoring_namespace
from fabricbench.host import linux
from fabricbench.host.compiled import find_generator

pytestmark = pytest.mark.apart
SOURCE = Path(__file__).parents[2] / "generator"
PORT = 5201
TOKEN = 77
TURN_US = 50_000
MINUTE_US = 60_000_000  # for a turn that is meant to end at its quota

# The generator's exit statuses
BAD_USAGE = 2
DEAD_TRAFFIC = 3


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("generator") / "sanitized"
    flags = (SOURCE / "compile_flags.txt").read_text().split()
    flags += ["-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *flags, "-o", built, *SOURCE.glob("*.c")], check=True)
    return built


class End:
    """This is one running generator. generator/generator.h lists the commands that it takes."""

    def __init__(self, argv):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(argv, text=True, bufsize=1, **pipes)
        self.is_ready = self.process.stdout.readline() == "ready\n"

    def ask(self, command):
        print(command, file=self.process.stdin)
        reply = self.process.stdout.readline()
        assert reply, self.process.stderr.read()
        pairs = (pair.split("=") for pair in reply.split())
        return {name: int(value) for name, value in pairs}

    def finish(self):
        """Close its input, and return its exit status and its standard error."""
        _, complaint = self.process.communicate(timeout=60)
        return self.process.returncode, complaint


@pytest.fixture
def start(program):
    """Give a function that starts a generator in a new network namespace.

    Each generator that got ready must also end with status 0, and with no sanitizer's report.
    """
    ends = []

    def start(role, traffic, address="127.0.0.1", **options):
        arguments = [f"{name}={value}" for name, value in ({"token": TOKEN} | options).items()]
        ends.append(End([program, role, traffic, address, str(PORT), *arguments]))
        return ends[-1]

    with restoring_namespace():
        linux.unshare(linux.NEW_NET)
        subprocess.run(["ip", "link", "set", "lo", "up", "mtu", "1500"], check=True)
        yield start
        running = [end for end in reversed(ends) if end.is_ready and end.process.returncode is None]
        assert [end.finish() for end in running] == [(0, "")] * len(running)


@pytest.fixture
def pair(start):
    """Give a function that starts a receiver and a sender with the same options."""

    def start_both(*arguments, **options):
        return start("serve", *arguments, **options), start("send", *arguments, **options)

    return start_both


def snmp_counter(name, file="snmp"):
    """Return one of the kernel's counters in this namespace, such as `Udp:InDatagrams`."""
    protocol, _, counter = name.partition(":")
    lines = Path("/proc/thread-self/net", file).read_text().splitlines()
    names, values = (line.split() for line in lines if line.startswith(f"{protocol}:"))
    return int(values[names.index(counter)])


def drop_incoming(match, family="ip"):
    chain = f"chain c {{ type filter hook input priority 0; {match} drop; }}"
    subprocess.run(["nft", f"table {family} t {{ {chain}; }}"], check=True)


@pytest.mark.parametrize(
    "options", [{"size": 64}, {"size": 64, "flows": 512}, {}, {"size": 10_000}]
)
def test_datagrams_sent_and_delivered_are_the_kernels_counts(pair, options):
    receiver, sender = pair("datagrams", **options)
    sent = sender.ask(f"run 1 0 {TURN_US}")
    arrived = receiver.ask(f"tally 1 {sent['done']} 500000")
    assert sent["size"] == options.get("size", 1472)
    assert sent["done"] == snmp_counter("Udp:OutDatagrams") > 0
    assert (
        arrived["done"]
        == snmp_counter("Udp:InDatagrams")
        == sent["done"] - snmp_counter("Udp:InErrors")
    )
    assert (snmp_counter("Ip:FragOKs") > 0) == (sent["size"] > 1472)


def test_workers_that_run_one_after_another_do_not_add_their_rates(pair):
    _, sender = pair("datagrams", size=64, workers=4)
    os.sched_setaffinity(sender.process.pid, {min(os.sched_getaffinity(0))})
    os.sched_setscheduler(sender.process.pid, os.SCHED_FIFO, os.sched_param(1))
    assert sender.ask(f"run 1 0 {TURN_US}")["nanoseconds"] > 2 * TURN_US * 1000


def test_each_flow_has_its_own_port(start):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", PORT))
        receiver.settimeout(10)
        sender = start("send", "datagrams", size=64, flows=100)
        for turn in range(100):
            sender.ask(f"run {turn + 1} 0 0")
        assert len({receiver.recvfrom(100)[1] for _ in range(100)}) == 100


def test_a_gso_batch_counts_as_its_datagrams(pair):
    receiver, sender = pair("datagrams", segments=32)
    sent = sender.ask(f"run 1 0 {TURN_US}")["done"]
    assert sent == 32 * snmp_counter("Udp:OutDatagrams") > 0
    assert (
        receiver.ask(f"tally 1 {sent} 500000")["done"] == 32 * snmp_counter("Udp:InDatagrams") > 0
    )


def test_datagrams_of_the_settling_or_of_another_turn_are_not_counted(pair):
    receiver, sender = pair("datagrams", size=64)
    sender.ask("run 1 5000 0")
    assert receiver.ask("tally 1 2 100000")["done"] <= 1 < snmp_counter("Udp:InDatagrams")
    assert sender.ask("run 2 0 0")["done"] == 1
    assert receiver.ask("tally 2 1 9000000")["done"] == 1
    assert receiver.ask("tally 1 1 100000")["done"] == 0


@pytest.mark.parametrize("segments", [1, 32])
def test_stray_and_truncated_datagrams_are_never_delivered(start, segments):
    receiver = start("serve", "datagrams", segments=segments)
    rng = random.Random(1)
    whole = struct.pack("!QII", TOKEN, 1, 64).ljust(64)
    strays = [whole[:size] for size in range(64)] + [whole + b"x", b"\1" + whole[1:], bytes(65507)]
    strays += [rng.randbytes(rng.randrange(3000)) for _ in range(100)]
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        for sent, stray in enumerate(strays, start=1):
            stranger.sendto(stray, ("127.0.0.1", PORT))
            # One at a time, or the buffer of a receiver that is short of CPU would fill.
            assert any(receiver.ask("tally 1 1 0")["strays"] == sent for _ in range(50_000))
        stranger.sendto(whole, ("127.0.0.1", PORT))
    tally = receiver.ask("tally 1 1 10000000")
    assert (tally["done"], tally["strays"]) == (1, len(strays))


@pytest.mark.parametrize("workers", [1, 3])
def test_bulk_bytes_are_those_that_the_kernel_saw_acknowledged(pair, workers):
    _, sender = pair("bulk", workers=workers, window=100 * 1024, congestion="reno")
    done = sender.ask("run 1 0 300000")["done"]
    listing = subprocess.check_output(["ss", "-Htin", "dport", f":{PORT}"], text=True).split()
    acked = [int(word.partition(":")[2]) for word in listing if word.startswith("bytes_acked:")]
    assert (len(acked), listing.count("reno")) == (workers, workers)
    # Since the turn's end, the send buffer has emptied and any other workers have finished.
    least = acked[0] - 400_000 if workers == 1 else max(acked)
    assert 0 < least < done <= sum(acked)


def test_a_bulk_receiver_does_not_delay_the_ack_of_a_turns_last_bytes(pair):
    _, sender = pair("bulk", size=100)
    sender.ask(f"run 1 0 {MINUTE_US} 100")
    time.sleep(0.3)  # which outlasts the timer of a delayed ACK
    assert snmp_counter("TcpExt:DelayedACKs", "netstat") == 0


@pytest.mark.parametrize("sack", [0, 1])
def test_bulk_bytes_behind_a_lost_segment_count_once_and_are_never_taken_back(pair, sack):
    """Small segments pile up behind one that never arrives, until the sender times out."""
    subprocess.run(["sysctl", "-qw", f"net.ipv4.tcp_sack={sack}"], check=True)
    _, sender = pair("bulk", size=200, apart=1, no_delay=1, congestion="reno")
    drop_incoming(f"tcp dport {PORT} numgen inc mod 100000000 != 1-4")
    turns = [sender.ask(f"run {turn} 0 40000")["done"] for turn in range(1, 16)]
    listing = subprocess.check_output(["ss", "-Htin", "dport", f":{PORT}"], text=True)
    sent = int(re.search(r"bytes_sent:(\d+)", listing)[1])
    assert min(turns) >= 0
    assert 0 < sum(turns) <= sent


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_each_exchange_is_one_segment_each_way_and_one_entry_of_the_histogram(pair, address):
    _, sender = pair("requests", address)
    before = snmp_counter("Tcp:OutSegs")
    turn = sender.ask(f"run 1 0 {TURN_US}")
    assert snmp_counter("Tcp:OutSegs") - before == pytest.approx(2 * turn["done"], abs=4)
    round_trips = sender.ask("histogram")
    assert sum(round_trips.values()) == turn["done"] > 0
    in_all = sum(int(nanoseconds) * count for nanoseconds, count in round_trips.items())
    assert 0.5 * turn["nanoseconds"] < in_all < 1.01 * turn["nanoseconds"]
    assert sender.ask("histogram") == {}


@pytest.mark.parametrize(("exchange", "workers"), [(0, 1), (1, 1), (1, 4)])
def test_connections_are_those_that_the_kernel_opened(pair, exchange, workers):
    _, sender = pair("connections", exchange=exchange, workers=workers)
    turn = sender.ask(f"run 1 0 {TURN_US}")
    assert (turn["done"], turn["failed"]) == (snmp_counter("Tcp:PassiveOpens"), 0)
    assert turn["done"] > 0


def test_refused_connections_are_failed_and_one_with_a_lost_syn_is_slow(start):
    sender = start("send", "connections")
    refused = sender.ask("run 1 0 5000")
    assert (refused["done"], refused["failed"]) == (0, snmp_counter("Tcp:AttemptFails"))
    start("serve", "connections")
    drop_incoming("tcp flags == syn numgen inc mod 1000 == 0")
    late = sender.ask("run 2 0 0")
    assert (late["done"], late["slow"], late["failed"]) == (1, 1, 0)


@pytest.mark.parametrize("hangs_up", [0, 1])
def test_a_quota_is_exact_and_the_end_that_closes_first_holds_the_port(pair, hangs_up):
    _, sender = pair("connections", exchange=1, hangs_up=hangs_up, workers=4)
    assert sender.ask(f"run 1 0 {MINUTE_US} 200")["done"] == snmp_counter("Tcp:PassiveOpens") == 200
    at_the_sender = ["ss", "-Htn", "exclude", "listening", "dport", f":{PORT}"]
    assert subprocess.check_output(at_the_sender).count(b"-WAIT") == 200 * hangs_up


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_each_ping_is_answered_once_or_lost(pair, address):
    _, sender = pair("pings", address)
    drop_incoming(f"udp dport {PORT} numgen inc mod 4 == 0", family="inet")
    turn = sender.ask(f"run 1 0 {MINUTE_US} 200")
    assert turn["done"] + turn["failed"] == 200
    assert turn["failed"] >= 50
    assert sum(sender.ask("histogram").values()) == turn["done"] > 100
    assert turn["nanoseconds"] >= 150e6


def test_a_stall_of_pings_is_reported_with_its_start_and_its_length(pair):
    receiver, sender = pair("pings", "127.0.0.1")
    sender.ask("run 1 0 20000")
    receiver.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, receiver.process.pid, os.WSTOPPED)
    sender.ask(f"run 2 0 {MINUTE_US} 100")
    receiver.process.send_signal(signal.SIGCONT)
    assert sender.ask("stalls") == {"0": 100_000_000}


def test_pings_keep_the_beat_that_they_are_given(pair):
    _, sender = pair("pings", "127.0.0.1")
    sender.ask("beat 10000")
    turn = sender.ask(f"run 1 0 {MINUTE_US} 20")
    assert turn["done"] + turn["failed"] == 20
    assert turn["nanoseconds"] >= 150e6


def test_a_stray_ping_gets_no_echo_and_a_stray_echo_does_not_count(start):
    whole = struct.pack("!Q", TOKEN).ljust(64, b"\0")
    strays = [whole[:size] for size in (0, 8, 63)] + [whole + b"x", b"\1" + whole[1:]]
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.settimeout(30)
        stranger.bind(("127.0.0.1", PORT))
        sender = start("send", "pings")
        sender.ask("run 1 0 0")
        earlier_ping, source = stranger.recvfrom(100)
        for datagram in (*strays, whole, earlier_ping):
            stranger.sendto(datagram, source)
        assert sender.ask("run 1 0 20000")["done"] == 0
    start("serve", "pings")
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.settimeout(30)
        for datagram in (*strays, whole):
            stranger.sendto(datagram, ("127.0.0.1", PORT))
        assert stranger.recv(100) == whole


@pytest.mark.parametrize("traffic", ["bulk", "requests", "connections"])
def test_strangers_neither_stop_a_tcp_receiver_nor_get_an_answer(start, traffic):
    start("serve", traffic, exchange=1)
    rng = random.Random(2)
    with ExitStack() as held:
        for size in (0, 1, 63, 64, 65, 5000):
            stranger = held.enter_context(socket.create_connection(("127.0.0.1", PORT), 30))
            stranger.sendall(rng.randbytes(size))
            if size >= 64:
                with suppress(ConnectionResetError):
                    assert stranger.recv(100) == b""
        assert start("send", traffic, exchange=1).ask(f"run 1 0 {TURN_US}")["done"] > 0


def test_a_sender_gives_up_on_a_peer_that_is_absent_is_silent_or_has_another_token(start):
    assert start("send", "bulk").finish() == (DEAD_TRAFFIC, "no connection (Connection refused)\n")
    with socket.create_server(("127.0.0.1", PORT)):
        silent = start("send", "requests", connect_ms=100)
        assert silent.finish() == (DEAD_TRAFFIC, "no connection (timed out)\n")
    start("serve", "bulk", token=TOKEN + 1)
    assert start("send", "bulk").finish()[0] == DEAD_TRAFFIC


@pytest.mark.parametrize(
    ("address", "options", "message"),
    [
        ("0.0.0.0", {}, "one address"),
        ("::", {}, "one address"),
        ("localhost", {}, "not an address"),
        ("127.0.0.1", {"workers": 65}, "out of range: workers"),
        ("127.0.0.1", {"size": "-1"}, "out of range: size"),
        ("127.0.0.1", {"speed": 1}, "no such option"),
    ],
)
def test_a_wildcard_address_or_a_bad_option_is_refused(start, address, options, message):
    status, complaint = start("serve", "datagrams", address, **options).finish()
    assert status == BAD_USAGE
    assert message in complaint


@pytest.mark.parametrize("command", ["", "go", "run 1", "run 1 2 3 4 5", "run 1 -2 3", "x" * 999])
def test_a_bad_command_ends_a_sender_with_one_line(start, command):
    sender = start("send", "connections")
    print(command, file=sender.process.stdin)
    status, complaint = sender.finish()
    assert status == BAD_USAGE
    assert complaint.count("\n") == 1


def test_the_package_has_a_static_program_for_both_machines():
    for machine, elf_machine in (("x86_64", 62), ("aarch64", 183)):
        built = find_generator().with_name(f"generator-{machine}")
        assert struct.unpack_from("<H", built.read_bytes(), 18) == (elf_machine,)
        assert b"/lib/ld-" not in built.read_bytes()


@pytest.mark.parametrize(
    "options", [{}, {"sizes": 1}, {"new_flows": 1}, {"marks": 1}, {"multicast": 1}]
)
def test_numbered_datagrams_all_arrive_whole_and_once(pair, options):
    _, sender = pair("numbered", **options)
    turn = sender.ask(f"run 1 0 {MINUTE_US} 256")
    assert turn["done"] == turn["arrived"] == 256
    assert {turn[fault] for fault in ("duplicated", "reordered", "corrupted", "remarked")} == {0}
    assert (snmp_counter("Ip:FragOKs") > 0) == ("sizes" in options)


def test_numbered_datagrams_that_come_twice_late_or_damaged_are_each_counted(start):
    def datagram(number, size=20):
        return struct.pack("!QIIHH", TOKEN, number, ~number & 0xFFFFFFFF, size, 0)

    start("serve", "numbered")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.settimeout(60)
        sender.connect(("127.0.0.1", PORT))
        for message in (*map(datagram, (1, 3, 2, 3, 3)), datagram(4, size=21), bytes(20)):
            sender.send(message)
        roll_call = struct.pack("!Q", TOKEN) + bytes(56)
        sender.send(roll_call)
        arrived, duplicated, reordered, corrupted = struct.unpack("!16x4Q16x", sender.recv(100))
        assert (arrived, duplicated, reordered, corrupted) == (3, 2, 1, 1)


@pytest.mark.parametrize(
    ("traffic", "options"),
    [
        ("connections", {"exchange": 1, "transfers": 1}),
        ("connections", {"exchange": 1, "same_ports": 1}),
        ("requests", {"split": 1}),
        ("requests", {"size": 4000}),
        ("bulk", {"echo": 1}),
        ("bulk", {"sendfile": 1}),
    ],
)
def test_each_pattern_of_tcp_gets_through(pair, traffic, options):
    _, sender = pair(traffic, **options)
    turn = sender.ask(f"run 1 0 {MINUTE_US} {10**7 if traffic == 'bulk' else 20}")
    assert turn["done"] >= 20
    assert turn["failed"] == 0


def test_connections_take_the_given_source_ports_in_order(pair):
    _, sender = pair("connections", exchange=1, hangs_up=1, first_port=7001, last_port=7009)
    assert sender.ask(f"run 1 0 {MINUTE_US} 3")["done"] == 3
    rows = Path("/proc/thread-self/net/tcp").read_text().splitlines()[1:]
    local_ports = {int(row.split()[1][-4:], 16) for row in rows}
    assert local_ports >= {7001, 7002, 7003}


def test_held_connections_are_all_open_at_once(pair):
    _, sender = pair("held", exchange=1, hangs_up=1, flows=300)
    assert [sender.ask(f"run {turn} 0 {MINUTE_US} 1")["done"] for turn in (1, 2)] == [300, 300]
    assert snmp_counter("Tcp:CurrEstab") == 600
    assert sender.ask("leave") == {"left": 1}
    assert snmp_counter("Tcp:CurrEstab") == 0


@pytest.mark.parametrize("options", [{}, {"udp": 1}, {"udp": 1, "multicast": 1}])
def test_an_idle_flow_wakes_only_when_the_receiver_speaks(pair, options):
    receiver, sender = pair("idle", **options)
    if not options:
        assert sender.ask("run 1 0 0")["failed"] == 1
    assert receiver.ask("speak") == {"spoken": 1}
    assert sender.ask("run 2 0 0")["done"] == 1


def test_a_turn_sends_its_least_number_of_datagrams_however_short_it_is(pair):
    _, sender = pair("datagrams", size=64, flows=512, least=256)
    assert sender.ask("run 1 0 0")["done"] == 256
