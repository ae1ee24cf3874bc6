"""docs/failover.md as it is written, on three machines that are network namespaces."""

import contextlib
import functools
import os
import secrets
import sys

import pytest

from support import ELECTION_PATIENCE_S, Connection, Error, Node, output_of, wait_for

from .documents import code_blocks
from .sentinels import wait_for_successor, wait_until_acquainted

pytestmark = pytest.mark.lapse_only


def ip(arguments):
    output_of("ip", *arguments.split())


class Machine:
    """Its only interface leads to the switch. The test reaches its servers by Unix sockets."""

    def __init__(self, number, switch, cluster, cleanup):
        self.address = f"192.0.2.{number}"
        self.namespace = f"{switch}-{number}"
        self.switch, self.socket = switch, f"socket{number}"
        self.cluster = cluster
        self.servers = {}
        ip(f"netns add {self.namespace}")
        cleanup.callback(ip, f"netns delete {self.namespace}")
        ip(f"-n {switch} link add {self.socket} up type veth peer eth0 netns {self.namespace}")
        ip(f"-n {self.namespace} address add {self.address}/24 dev eth0")
        ip(f"-n {self.namespace} link set eth0 up")
        ip(f"-n {self.namespace} link set lo up")
        self.plug_in()
        self.node = functools.partial(self.ask, "lapse", "data-secret")
        self.sentinel = functools.partial(self.ask, "sentinel", "sentinel-secret")

    def plug_in(self):
        ip(f"-n {self.switch} link set {self.socket} master backplane")

    def cut_off(self):
        """Packets vanish, and the interface stays up."""
        ip(f"-n {self.switch} link set {self.socket} nomaster")

    def inside(self, *command):
        return ["ip", "netns", "exec", self.namespace, *command]

    def start(self, name, program, config, *options):
        folder = self.cluster.new_directory()
        (folder / f"{name}.conf").write_text(config.replace("/var/lib/lapse", "."))
        server = Node(program, folder, 0, [f"{name}.conf", "--unixsocket", "socket", *options], {},
                      launcher=self.inside())
        server.address = str(folder / "socket")
        self.servers[name] = self.cluster.start(server)

    def ask(self, name, password, *command):
        """None if Sentinel has just closed the connection."""
        with contextlib.suppress(ConnectionError):
            with Connection(self.servers[name].address) as client:
                return client.pipeline([("AUTH", password), command])[1]


@pytest.fixture
def machines(cluster):
    switch = f"lapse-{secrets.token_hex(4)}"
    if os.geteuid() != 0:
        pytest.skip("needs root, for network namespaces")
    ip(f"netns add {switch}")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(ip, f"netns delete {switch}")
        ip(f"-n {switch} link add backplane up type bridge")
        yield [Machine(number, switch, cluster, cleanup) for number in (1, 2, 3)]


def is_refused(reply, code):
    return isinstance(reply, Error) and reply.code == code


def test_a_primary_that_is_cut_off_stops_is_replaced_and_rejoins(machines, lapse, redis):
    blocks = code_blocks("failover.md")
    old, *others = machines
    old.start("lapse", lapse, blocks["lapse.conf on every machine"])
    for machine in others:
        machine.start("lapse", lapse, blocks["lapse.conf on every machine"] +
                      blocks["Add to lapse.conf on the second and third machine"])
    wait_for(lambda: len(old.node("ROLE")[2]) == 2, "both replicas")
    for machine in machines:
        machine.start("sentinel", redis, blocks["sentinel.conf on every machine"], "--sentinel")
    wait_until_acquainted([machine.sentinel for machine in machines], "cache")
    assert old.node("SET", "kept", "before") == "OK"
    wait_for(lambda: all(machine.node("GET", "kept") for machine in others), "the write")

    old.cut_off()
    assert old.node("SET", "doomed", "v") == "OK"
    wait_for(lambda: is_refused(old.node("SET", "doomed", "v"), "NOREPLICAS"), "writes to stop")
    address, _ = wait_for_successor([machine.sentinel for machine in others], "cache",
                                    (old.address, 6379))
    new = next(machine for machine in others if machine.address == address)
    wait_for(lambda: new.node("SET", "greeting", "hello") == "OK", "the new primary's replica")
    assert old.sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "cache")[0] == old.address.encode()

    old.plug_in()
    wait_for(lambda: old.node("MGET", "kept", "greeting", "doomed") == [b"before", b"hello", None],
             "the old primary to rejoin", ELECTION_PATIENCE_S)
    assert "iscard" in old.servers["lapse"].log()
    application = old.inside(sys.executable, "-c", blocks["An application"])
    assert output_of(*application) == "b'hello'\n"
    assert new.node("TTL", "greeting") > 0
