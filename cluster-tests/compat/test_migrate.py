import random

import pytest

from support import Error, dump, free_port, wait_for, wait_for_sync

from .families import FAMILIES
from .generator.grammar import Draw


def test_keys_of_every_type_move_to_another_node(cluster):
    (source, replica), target = cluster.primary_with_replicas(), cluster.node()
    opening = FAMILIES["dump"].opening(Draw(random.Random(1), size=200), 2)
    source.client.pipeline(step.command for step in opening)
    before = dump(source)
    keys = [key for _, key in before]
    assert source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys) == "OK"
    assert dump(target) == before
    wait_for_sync(source, replica)
    assert dump(source) == dump(replica) == {}


def test_options_and_failures(cluster, node):
    target = cluster.node()

    def migrate(key, *options, port=target.port):
        return node.attempt("MIGRATE", "127.0.0.1", port, key, 3, 5000, *options)
    node.call("SET", "k", "v", "EX", 1000)
    assert migrate("missing") == "NOKEY"
    assert migrate("k", "BOGUS") == Error("ERR syntax error")
    assert migrate("k", port=free_port()).code == "IOERR"
    assert migrate("k", "COPY") == "OK"
    assert "BUSYKEY" in migrate("k").text
    assert node.call("APPEND", "k", "w") == 2
    assert migrate("k", "REPLACE") == "OK"
    assert node.call("EXISTS", "k") == 0
    target.call("SELECT", 3)
    assert target.call("GET", "k") == b"vw" and 900 < target.call("TTL", "k") <= 1000


def test_passwords_of_the_target(cluster, node, redis):
    target = cluster.node(redis)
    target.call("ACL", "SETUSER", "mover", "on", ">other", "+@all", "~*")
    target.call("CONFIG", "SET", "requirepass", "secret")
    node.call("MSET", "a", 1, "b", 2)

    def migrate(key, *options):
        return node.attempt("MIGRATE", "127.0.0.1", target.port, key, 0, 5000, *options)
    assert "NOAUTH" in migrate("a").text
    assert "WRONGPASS" in migrate("a", "AUTH", "wrong").text
    assert migrate("a", "AUTH", "secret") == migrate("b", "AUTH2", "mover", "other") == "OK"
    assert target.call("MGET", "a", "b") == [b"1", b"2"] and node.call("DBSIZE") == 0


def test_a_slow_target_holds_up_only_writers_of_the_key(cluster, node):
    target = cluster.node()
    relay = cluster.relay(target)
    node.call("SET", "k", "v")
    relay.stall()
    assert node.attempt("MIGRATE", "127.0.0.1", relay.port, "k", 0, 20).code == "IOERR"

    mover, writer = node.connect(), node.connect()
    mover.send("MIGRATE", "127.0.0.1", relay.port, "k", 0, 60_000)
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "the transfer to begin")
    writer.send("APPEND", "k", "later")
    assert node.call("SET", "other", 1) == "OK" and node.call("GET", "k") == b"v"
    relay.heal()
    assert (mover.read(), writer.read()) == ("OK", 5)
    assert (target.call("GET", "k"), node.call("GET", "k")) == (b"v", b"later")


@pytest.fixture
def underway(cluster, node):
    """The connection of a MIGRATE of k, and a function that lets the target's answer through."""
    relay = cluster.relay(cluster.node())
    node.call("SET", "k", "v")
    node.call("ACL", "SETUSER", "mover", "on", "nopass", "+@all", "~k")
    relay.stall()
    mover = node.connect()
    mover.call("AUTH", "mover", "")
    mover.send("MIGRATE", "127.0.0.1", relay.port, "k", 0, 60_000)
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "MIGRATE to wait")

    def arrive():
        relay.heal()
        wait_for(lambda: relay.bytes_down == len(b"+OK\r\n" * 2), "the target's answer")
    return mover, arrive


@pytest.mark.lapse_only
def test_nothing_is_deleted_during_a_pause(node, underway):
    mover, arrive = underway
    node.call("CLIENT", "PAUSE", 60_000, "WRITE")
    arrive()
    assert all(node.call("EXISTS", "k") for _ in range(100))
    node.call("CLIENT", "UNPAUSE")
    assert mover.read() == "OK" and node.call("EXISTS", "k") == 0


@pytest.mark.lapse_only
def test_nothing_is_deleted_once_writes_are_refused(node, underway):
    mover, arrive = underway
    node.call("CONFIG", "SET", "min-replicas-to-write", 1)
    arrive()
    assert mover.read().code == "NOREPLICAS" and node.call("GET", "k") == b"v"


def test_inside_a_transaction(cluster, node):
    target = cluster.node()
    replies = node.client.pipeline([
        ("MULTI",), ("SET", "k", "v"), ("MIGRATE", "127.0.0.1", target.port, "k", 0, 5000),
        ("EXISTS", "k"), ("EXEC",)])
    assert replies[-1] == ["OK", "OK", 0] and target.call("GET", "k") == b"v"
