"""Nodes under a coordinator, as Sentinel's clients see them."""

from pathlib import Path

import pytest
from redis.exceptions import RedisError
from redis.sentinel import Sentinel

from support import as_dict, running, wait_for
from support.etcd import Etcd, wait_for_group

from .ctl import name

PASSWORD = "secret"


def address(node):
    return [b"127.0.0.1", str(node.port).encode()]


@pytest.fixture
def guarded(cluster):
    """The primary and two replicas, which need a password."""
    etcd = Etcd(cluster)
    nodes = [etcd.node(requirepass=PASSWORD, masterauth=PASSWORD, failover_after_ms=500)
             for _ in range(3)]
    for node in nodes:
        assert node.attempt("SENTINEL", "MASTERS").code == "NOAUTH"
        node.call("AUTH", PASSWORD)
    return wait_for_group(*nodes)


def test_without_a_coordinator_a_node_is_no_sentinel(node):
    assert "unknown command" in str(node.attempt("SENTINEL", "MASTERS"))


def test_every_node_answers_and_announces(ctl, cluster):
    etcd = Etcd(cluster)
    nodes = primary, replica = etcd.group(2, shard="cache")
    listeners = [node.connect() for node in nodes]
    for node, other, listener in zip(nodes, nodes[::-1], listeners):
        assert node.call("SENTINEL", "get-master-addr-by-name", "cache") == address(primary)
        master, = map(as_dict, node.call("SENTINEL", "MASTERS"))
        assert (master[b"name"], master[b"flags"]) == (b"cache", b"master")
        listed, = node.connect(3).call("SENTINEL", "REPLICAS", "cache")
        assert (listed[b"name"], listed[b"flags"]) == (name(replica).encode(), b"slave")
        peer, = map(as_dict, node.call("SENTINEL", "SENTINELS", "cache"))
        assert [peer[b"ip"], peer[b"port"]] == address(other)
        assert not isinstance(node.call("SENTINEL", "get-master-addr-by-name", "main"), list)
        assert "No such master" in str(node.attempt("SENTINEL", "MASTER", "main"))
        assert "unknown subcommand" in str(node.attempt("SENTINEL", "MONITOR", "a", "b", 1, 1))
        listener.call("SUBSCRIBE", "+switch-master")
    ctl(primary, "switchover")
    for listener in listeners:
        assert listener.read()[2].split() == [b"cache", *address(primary), *address(replica)]
        assert listener.call("PING") == [b"pong", b""]

    wait_for_group(*nodes)
    etcd.kill()
    replica.kill()
    wait_for(lambda: b"s_down" in as_dict(primary.call("SENTINEL", "MASTER", "cache"))[b"flags"])
    assert not isinstance(primary.call("SENTINEL", "get-master-addr-by-name", "cache"), list)


def test_redis_py_follows_a_failover(guarded):
    primary, *replicas = guarded
    sentinel = Sentinel([("127.0.0.1", node.port) for node in guarded], password=PASSWORD,
                        sentinel_kwargs={"password": PASSWORD})
    writer, reader = sentinel.master_for("main"), sentinel.slave_for("main")
    assert writer.incr("count") == 1
    assert (reader.get("count"), reader.info()["role"]) == (b"1", "slave")
    primary.kill()

    def write():
        try:
            return writer.set("after", 1)
        except RedisError:
            return False
    wait_for(write)
    assert writer.info()["tcp_port"] == wait_for_group(*replicas)[0].port
    assert writer.incr("count") == 2


@pytest.mark.parametrize("library", ["ioredis", "redis"])
def test_node_clients_follow_a_switchover_and_a_failover(ctl, guarded, npm, library):
    script = Path(__file__).with_name("through-failover.js")
    primary, first, second = guarded
    with running("node", script, library, PASSWORD, *(node.port for node in guarded),
                 environment=npm) as client:
        def port_in_use():
            print(file=client.stdin)
            return int(client.stdout.readline())
        assert port_in_use() == primary.port
        ctl(primary, "-a", PASSWORD, "switchover", name(first))
        assert port_in_use() == first.port
        wait_for_group(*guarded)
        first.kill()
        assert port_in_use() == wait_for_group(primary, second)[0].port
