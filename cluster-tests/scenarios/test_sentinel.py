"""Stock Sentinels supervise lapse, and redis-py's Sentinel client follows them."""

import functools
import re

import pytest

from support import Connection, as_dict, free_port, wait_for, wait_for_sync

from .documents import code_blocks
from .sentinels import order_failover, start_sentinels, wait_for_successor, wait_until_acquainted
from .writer import Writer

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]

HOST = "127.0.0.1"


def ask(port, *command, tls=None, password=None):
    """On a new connection, because Sentinel closes those of a node that it reconfigures."""
    with Connection(port, tls=tls) as connection:
        if password is not None:
            connection.call("AUTH", password)
        return connection.attempt(*command)


class Supervised:
    """Three nodes under three Sentinels, and a writer. All reach the first through `relay`."""

    def __init__(self, cluster, sentinel_program, **directives):
        self.config = cluster.directory / "first.conf"
        self.config.write_text('save ""\n')
        self.first = cluster.node(config=self.config, **directives)
        self.relay = cluster.relay(self.first)
        self.first.call("CONFIG", "SET", "replica-announce-port", self.relay.port)
        self.replicas = [cluster.replica(self.first, self.relay, **directives) for _ in range(2)]
        ports = [sentinel.port for sentinel in start_sentinels(
            cluster, sentinel_program, self.relay, 3, "down-after-milliseconds cache 1500",
            "failover-timeout cache 5000", "parallel-syncs cache 2")]
        self.sentinels = [functools.partial(ask, port) for port in ports]
        wait_until_acquainted(self.sentinels, "cache")
        self.writer = Writer(ports, "cache")

    def successor(self):
        _, port = wait_for_successor(self.sentinels, "cache", (HOST, self.relay.port))
        return next(replica for replica in self.replicas if replica.port == port)

    def assert_nothing_is_lost(self):
        port = self.successor().port
        self.writer.await_progress()
        self.writer.stop()
        assert not self.writer.missing_from(ask(port, "SMEMBERS", "written"))


@pytest.mark.parametrize("program", ["redis", "valkey"])
def test_sentinel_failover_loses_no_write(cluster, request, program):
    group = Supervised(cluster, request.getfixturevalue(program))
    group.relay.lag(0.1)
    group.writer.await_progress()
    order_failover(group.sentinels[0], "cache", *["COORDINATED"] * (program == "valkey"))
    group.assert_nothing_is_lost()
    assert b"sync_full:0" in ask(group.successor().port, "INFO", "stats")
    assert ask(group.first.port, "ROLE")[0] == b"slave"
    assert f"replicaof {HOST} " in group.config.read_text()


def test_sentinels_replace_a_dead_primary_and_its_keys_expire_on(cluster, redis):
    group = Supervised(cluster, redis, sync_replicas=2)
    group.first.call("SET", "brief", "v", "PX", 1000)
    group.first.kill()
    successor = group.successor()
    group.first.arguments += ["--replicaof", HOST, successor.port]
    group.first.start()
    group.assert_nothing_is_lost()
    nodes = [group.first, *group.replicas]
    for node in nodes:
        node.close_connections()
    wait_for_sync(successor, *(node for node in nodes if node is not successor))
    assert [node.call("DBSIZE") for node in nodes] == [1, 1, 1]


@pytest.fixture
def half_synced(cluster, node):
    """A replica of `node` that Sentinel would prefer, held in the middle of its first sync."""
    node.client.pipeline(("SET", number, bytes(1000)) for number in range(1000))
    relay = cluster.relay(node)
    relay.allow(300_000)
    replica = cluster.replica(node, relay, wait=False, replica_priority=1)
    wait_for(lambda: relay.allowance_is_spent, "a part of the sync")
    return replica


def test_sentinel_passes_over_a_half_synced_replica(cluster, node, half_synced, redis, tmp_path):
    def has_heard_from_both():
        """It lists a replica until that one's report says not to."""
        known = as_dict(sentinel.call("SENTINEL", "MASTER", "cache"))[b"num-slaves"]
        listed = map(as_dict, sentinel.call("SENTINEL", "REPLICAS", "cache"))
        return known == b"2" and [bool(replica[b"runid"]) for replica in listed] == [True]

    assert half_synced.info("replication")["slave_priority"] == "0"
    whole = cluster.replica(node)
    config = tmp_path / "sentinel.conf"
    config.write_text(f"sentinel monitor cache {HOST} {node.port} 1\n")
    sentinel = cluster.node(redis, config=config, sentinel=())
    wait_for(has_heard_from_both, "Sentinel to see both replicas")
    order_failover(sentinel.attempt, "cache")
    assert wait_for_successor([sentinel.call], "cache", (HOST, node.port)) == (HOST, whole.port)
    assert ask(whole.port, "DBSIZE") == 1000


def test_a_half_synced_replica_refuses_a_sentinel_whose_report_is_old(node, half_synced):
    """A real Sentinel does this only within a second of its last report."""
    promotion = half_synced.client.pipeline([
        ("CLIENT", "SETNAME", "sentinel-0123abcd-cmd"), ("MULTI",), ("SLAVEOF", "NO", "ONE"),
        ("CONFIG", "REWRITE"), ("CLIENT", "KILL", "TYPE", "normal"), ("EXEC",)])
    assert "no whole data set" in promotion[-1].text
    assert (node.call("ROLE")[0], half_synced.call("ROLE")[0]) == (b"master", b"slave")


def test_the_manuals_set_up_with_tls_and_users(cluster, redis, authority, tmp_path):
    blocks = code_blocks("failover.md")
    identity = authority.issue("node")
    tls = authority.client_context(identity)
    first_port = free_port(6)
    ports, sentinel_ports = range(first_port, first_port + 3), range(first_port + 3, first_port + 6)

    def start(program, file, port, *more_blocks, **directives):
        names = [f"{file} on every machine", f"Add to {file} for TLS", "Add to both for TLS",
                 f"Add to {file} for users", *more_blocks]
        text = "".join(blocks[name] for name in names)
        for written, here in [("192.0.2.1 6379", f"{HOST} {first_port}"),
                              ("/var/lib/lapse", "."), ("/etc/lapse/tls", authority.directory)]:
            text = text.replace(written, str(here))
        config = tmp_path / f"{port}.conf"
        config.write_text(text)
        node = cluster.node(program, config=config, port=0, tls_port=port, **directives)
        node.tls = tls
        return node

    def log_in(node):
        node.close_connections()
        node.call("AUTH", "data-secret")
        return node

    nodes = {port: log_in(start(None, "lapse.conf", port, *more)) for port, more in zip(
        ports, [[], *[["Add to lapse.conf on the second and third machine"]] * 2])}
    wait_for_sync(*nodes.values())
    for port in sentinel_ports:
        start(redis, "sentinel.conf", port, sentinel=())
    sentinels = [functools.partial(ask, port, tls=tls, password="sentinel-secret")
                 for port in sentinel_ports]
    wait_until_acquainted(sentinels, "cache")
    start_writer = functools.partial(
        Writer, sentinel_ports, "cache", ("data-secret", "sentinel-secret"), ssl=True,
        ssl_certfile=identity[0], ssl_keyfile=identity[1], ssl_ca_certs=authority.certificate)

    writer = start_writer()
    reader = log_in(nodes[first_port]).client
    order_failover(sentinels[0], "cache")
    second = wait_for_successor(sentinels, "cache", (HOST, first_port))
    with pytest.raises(ConnectionError):
        assert reader.attempt("SET", "k", "v").code == "READONLY"
        reader.call("PING")
    wait_until_acquainted(sentinels, "cache")
    writer.await_progress()
    writer.stop()
    assert not writer.missing_from(log_in(nodes[second[1]]).call("SMEMBERS", "written"))

    writer = start_writer()
    nodes.pop(second[1]).kill()
    _, third = wait_for_successor(sentinels, "cache", second)
    writer.await_progress()
    writer.stop()
    primary = log_in(nodes.pop(third))
    replica = log_in(*nodes.values())
    wait_for_sync(primary, replica)
    assert replica.call("SCARD", "written") == primary.call("SCARD", "written") >= 40
    assert not re.search(r"\w+-secret", "".join(node.log() for node in cluster.nodes[:3]))
