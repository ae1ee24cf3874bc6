"""The other tests prove nothing if the relay or the dump fails to do its job."""

import pytest

from support import Connection, assert_same_data, wait_for, wait_for_sync


def test_relay_holds_cuts_and_heals(cluster, node):
    relay = cluster.relay(node)
    with Connection(relay.port) as client:
        relay.allow(3)
        client.send("PING")
        wait_for(lambda: relay.allowance_is_spent)
        assert client.socket.recv(100) == b"+PO"
        relay.cut()
        assert client.read_until_closed() == b""
    with Connection(relay.port) as client, pytest.raises(ConnectionError):
        client.call("PING")
    relay.heal()
    with Connection(relay.port) as client:
        assert client.call("PING") == "PONG"


@pytest.mark.parametrize("change", [
    "APPEND string x", "EXPIRE string 100", "MOVE string 3", "HSET hash f w", "RPUSH list a",
    "SADD set b", "ZINCRBY zset 0.5 a", "XGROUP CREATE stream g 0",
])
def test_dump_sees_a_change(cluster, redis, change):
    left, right = cluster.node(redis), cluster.node(redis)
    for command in ("SET string v", "HSET hash f v", "RPUSH list a", "SADD set a", "ZADD zset 1 a",
                    "XADD stream 1-1 f v"):
        left.call(*command.split())
        right.call(*command.split())
    assert_same_data(left, right)
    right.call(*change.split())
    with pytest.raises(AssertionError, match="differ"):
        assert_same_data(left, right)


def test_a_lagging_relay_delays_replicas_and_not_clients(cluster):
    primary = cluster.node()
    relay = cluster.relay(primary)
    far, near = cluster.replica(primary, relay), cluster.replica(primary)
    offset = far.info("replication")["slave_repl_offset"]
    relay.lag(3600)
    with Connection(relay.port) as client:
        assert client.call("SET", "k", "v") == "OK"
    wait_for_sync(primary, near)
    assert far.info("replication")["slave_repl_offset"] == offset
    relay.heal()
    wait_for_sync(primary, far)
