"""A workload and an operation of your own, which are compared as the bundled ones are."""

import socket
import time

from fabricbench.api import Metric, Operation, Probe, Reading

pytest_plugins = ["fabricbench.plugin"]

LOOKUPS = Metric(
    "lookups",
    "klookups/s",
    description="the rate of short questions and answers over UDP",
    tolerance=0.1,
)


class Lookups(Probe):
    """A client asks and a server answers, one datagram each way, as in DNS."""

    def prepare(self):
        route = self.route
        with route.receiver.place.entered():
            self.server = socket.socket(type=socket.SOCK_DGRAM)
        with route.sender.place.entered():
            self.client = socket.socket(type=socket.SOCK_DGRAM)
        self.server.settimeout(route.timeout)
        self.client.settimeout(route.timeout)
        port = route.free_port()
        self.server.bind((route.receiver.address, port))
        self.client.connect((route.destination, port))
        self.look_up()  # so that no turn pays for ARP or for an upcall
        self.lookups = 0
        self.seconds = 0

    def run(self, turn):
        start = time.monotonic()
        while time.monotonic() - start < turn.seconds:
            self.look_up()
            self.lookups += 1
        self.seconds += time.monotonic() - start

    def read(self):
        return Reading({"lookups": self.lookups / self.seconds / 1000})

    def close(self):
        self.server.close()
        self.client.close()

    def look_up(self):
        try:
            self.client.send(b"question")
            _, asker = self.server.recvfrom(100)
            self.server.sendto(b"answer", asker)
            self.client.recv(100)
        except OSError as error:
            raise self.route.dead(f"a lookup fails: {error}") from None


class AddAddresses(Operation):
    """Each turn gives the host 200 more addresses."""

    description = "adding addresses"
    turns = 2
    affected_by = frozenset({"kernel", "tune", "ovs"})

    def run(self, turn):
        lines = (f"address add 10.9.{turn}.{number}/32 dev lo" for number in range(200))
        self.command("ip", "-batch", self.file_of(lines), is_measured=True)

    def check(self, turn):
        addresses = [entry.get("address") for entry in self.fabric.host.netlink.get_addr()]
        added = [address for address in addresses if address.startswith(f"10.9.{turn}.")]
        self.expect("addresses on lo", len(added), 200)

    def close(self):
        self.command("ip", "address", "flush", "dev", "lo", "to", "10.9.0.0/16")


def pytest_fabricbench_register(registry):
    registry.add_metric(LOOKUPS, Lookups)
    registry.add_operation("add_addresses", AddAddresses)
