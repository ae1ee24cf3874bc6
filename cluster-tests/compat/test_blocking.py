import pytest

from support import NULL_ARRAY, Error, assert_same_data, encode, wait_for, wait_for_sync

ENTRY = [[b"k", [[b"5-1", [b"f", b"v"]]]]]
# The blocking command with its timeout, the write that ends the wait, and the reply.
CASES = [
    ("BLPOP none k {}", "RPUSH k a b", [b"k", b"a"]),
    ("BRPOP none k {}", "RPUSH k a b", [b"k", b"b"]),
    ("BRPOPLPUSH k target {}", "RPUSH k a b", b"b"),
    ("BLMOVE k target LEFT RIGHT {}", "RPUSH k a b", b"a"),
    ("BLMPOP {} 2 none k RIGHT COUNT 2", "RPUSH k a b c", [b"k", [b"c", b"b"]]),
    ("BZPOPMIN none k {}", "ZADD k 1 a 2 b", [b"k", b"a", b"1"]),
    ("BZPOPMAX none k {}", "ZADD k 1 a 2 b", [b"k", b"b", b"2"]),
    ("BZMPOP {} 2 none k MAX", "ZADD k 1 a 2 b", [b"k", [[b"b", b"2"]]]),
    ("XREAD BLOCK {} STREAMS none k $ $", "XADD k 5-1 f v", ENTRY),
]


@pytest.fixture
def node(node):
    """A new primary holds up writes for a moment, and counts their clients as blocked."""
    node.call("DEL", "k")
    return node


def blocked_count(node):
    return int(node.info("clients")["blocked_clients"])


def block(node, command):
    before = blocked_count(node)
    client = node.connect()
    client.send(*command.split())
    wait_for(lambda: blocked_count(node) > before, f"{command} to block")
    return client


def test_a_write_ends_the_wait_and_the_replica_follows(cluster):
    primary, replica = cluster.primary_with_replicas()
    for command, write, reply in CASES:
        client = block(primary, command.format(0))
        primary.call(*write.split())
        assert client.read() == reply
        wait_for_sync(primary, replica)
        assert_same_data(primary, replica)
        primary.call("FLUSHALL")


def test_a_timeout_gives_null(node, protocol):
    clients = [node.connect(protocol) for _ in CASES]
    started_ms = node.client.now_ms()
    for client, (command, _, _) in zip(clients, CASES):
        client.send(*command.format(30 if "BLOCK" in command else 0.03).split())
    for client in clients:
        assert client.read() is (NULL_ARRAY if protocol == 2 else None)
        assert node.client.now_ms() >= started_ms + 30
    assert blocked_count(node) == 0


def test_waiters_are_served_in_order_and_only_while_there_is_something(node):
    first, second, third = (block(node, "BLPOP k k 0") for _ in range(3))
    assert node.client.pipeline([("RPUSH", "k", "a", "b"), ("EXISTS", "k")]) == [2, 0]
    assert (first.read()[1], second.read()[1], blocked_count(node)) == (b"a", b"b", 1)
    node.call("RPUSH", "k", "c")
    assert third.read()[1] == b"c"


def test_what_follows_a_blocked_command_waits_for_it(node):
    client = block(node, "BLPOP k 0")
    client.socket.sendall(encode("SET", "after", 1) + encode("PING"))
    assert node.call("GET", "after") is None
    node.call("RPUSH", "k", "a")
    assert [client.read() for _ in range(3)] == [[b"k", b"a"], "OK", "PONG"]


def test_a_waiter_sees_only_the_end_of_a_transaction_or_script(node):
    client = block(node, "BLPOP k 0")
    node.client.pipeline([("MULTI",), ("RPUSH", "k", "gone"), ("DEL", "k"), ("SET", "k", "v"),
                          ("EXEC",), ("DEL", "k")])
    assert blocked_count(node) == 1
    node.call("EVAL", "redis.call('LPUSH', 'k', 'a') redis.call('LPUSH', 'k', 'b')", 0)
    assert client.read() == [b"k", b"b"]


@pytest.mark.parametrize("writes", [
    "RPUSH l a; RENAME l k", "RPUSH l a; COPY l k", "RPUSH l a; LMOVE l k LEFT LEFT",
    "SADD s a; SORT s ALPHA STORE k", "SELECT 1; RPUSH k a; MOVE k 0",
    "SELECT 1; RPUSH k a; SWAPDB 0 1", "FLUSHALL; RPUSH k a",
])
def test_any_way_of_making_the_list_ends_the_wait(node, writes):
    client = block(node, "BLPOP k 0")
    node.client.pipeline(map(str.split, writes.split(";")))
    assert client.read() == [b"k", b"a"]


def test_one_waiter_feeds_the_next(node):
    last, mover = block(node, "BLPOP b 0"), block(node, "BLMOVE a b LEFT LEFT 0")
    node.call("RPUSH", "a", "x")
    assert (mover.read(), last.read(), node.call("DBSIZE")) == (b"x", [b"b", b"x"], 0)


def test_a_target_of_the_wrong_type_loses_no_element(node):
    mover = block(node, "BLMOVE a b LEFT LEFT 0")
    node.call("SET", "b", "v")
    node.call("RPUSH", "a", "x")
    assert mover.read().code == "WRONGTYPE"
    assert node.call("LRANGE", "a", 0, -1) == [b"x"]


def test_a_waiter_that_has_gone_takes_nothing(node):
    block(node, "BLPOP k 0").close()
    wait_for(lambda: blocked_count(node) == 0, "the waiter to be gone")
    node.call("RPUSH", "k", "a")
    assert node.call("LLEN", "k") == 1


@pytest.mark.parametrize("mode, reply", [
    ("TIMEOUT", NULL_ARRAY), ("ERROR", Error("UNBLOCKED client unblocked via CLIENT UNBLOCK"))])
def test_client_unblock(node, mode, reply):
    client = node.connect()
    identity = client.call("CLIENT", "ID")
    client.send("BLPOP", "k", 0)
    wait_for(lambda: node.call("CLIENT", "UNBLOCK", identity, mode), "the client to block")
    assert client.read() == reply
    assert node.call("CLIENT", "UNBLOCK", identity) == 0


@pytest.mark.parametrize("mode", ["OFF", "SKIP"])
@pytest.mark.parametrize("ending", ["RPUSH k a", "CLIENT UNBLOCK {}", "CLIENT UNBLOCK {} ERROR"])
def test_a_reply_that_is_not_wanted_does_not_come_late(node, mode, ending):
    client = node.connect()
    identity = client.call("CLIENT", "ID")
    client.socket.sendall(encode("CLIENT", "REPLY", mode) + encode("BLPOP", "k", 0))
    wait_for(lambda: blocked_count(node) == 1, "the client to block")
    node.call(*ending.format(identity).split())
    if mode == "OFF":
        assert client.call("CLIENT", "REPLY", "ON") == "OK"
    assert client.call("PING") == "PONG"


def test_no_command_that_waits_replies_late_when_it_should_not(cluster):
    primary, _ = cluster.primary_with_replicas(appendonly="yes", appendfsync="always")
    target = cluster.node()
    waits = ["WAIT 1 0", "WAIT 2 1", "WAITAOF 1 1 0", "SAVE",
             f"MIGRATE 127.0.0.1 {target.port} k 0 5000 REPLACE"]
    for wait in waits:
        for before, after in ("SKIP", []), ("OFF", ["CLIENT REPLY ON"]):
            lines = ["SET k v", f"CLIENT REPLY {before}", wait, *after, "PING"]
            primary.client.socket.sendall(b"".join(encode(*line.split()) for line in lines))
            expected = ["OK"] * (1 + len(after)) + ["PONG"]
            assert [primary.client.read() for _ in expected] == expected, lines


def test_work_on_a_group_leaves_idle_readers_asleep(node):
    node.call("XADD", "k", "1-1", "f", "v")
    node.call("XGROUP", "CREATE", "k", "g", 0)
    block(node, "XREAD BLOCK 0 STREAMS k $")
    node.call("CONFIG", "RESETSTAT")
    node.call("XREADGROUP", "GROUP", "g", "c", "STREAMS", "k", ">")
    assert node.call("XACK", "k", "g", "1-1") == 1
    assert node.info("stats")["keyspace_hits"] == "0"


def test_an_entry_goes_to_every_reader_and_to_one_consumer_of_a_group(cluster):
    primary, replica = cluster.primary_with_replicas()
    primary.call("XGROUP", "CREATE", "k", "g", "$", "MKSTREAM")
    wait_for_sync(primary, replica)
    readers = [block(node, "XREAD BLOCK 0 STREAMS k $") for node in (primary, primary, replica)]
    first, second = (block(primary, f"XREADGROUP GROUP g {name} BLOCK 0 STREAMS k >")
                     for name in "ab")
    primary.call("XADD", "k", "5-1", "f", "v")
    assert [client.read() for client in (*readers, first)] == [ENTRY] * 4
    wait_for_sync(primary, replica)
    assert replica.call("XPENDING", "k", "g") == [1, b"5-1", b"5-1", [[b"a", b"1"]]]
    primary.call("XGROUP", "DESTROY", "k", "g")
    assert second.read().code == "NOGROUP"


@pytest.mark.lapse_only
def test_a_woken_command_waits_for_the_end_of_a_pause(node):
    blocked = node.connect()
    blocked.send("BLPOP", "q", 0)
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "BLPOP to block")
    *_, length = node.client.pipeline([("MULTI",), ("RPUSH", "q", "a"),
                                       ("CLIENT", "PAUSE", 300, "WRITE"), ("EXEC",), ("LLEN", "q")])
    assert length == 1
    assert blocked.read() == [b"q", b"a"]
