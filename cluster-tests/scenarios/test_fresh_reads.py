"""With replica-reads fresh, a replica misses no write that was acknowledged before the read."""

import socket

import pytest

from support import NULL_ARRAY, Error, Push, encode, wait_for

pytestmark = pytest.mark.lapse_only

GET_SCRIPT = "return redis.call('GET', KEYS[1])"
LIBRARY = ("#!lua name=lib\nredis.register_function{function_name='get', flags={'no-writes'}, "
           "callback=function(keys) return redis.call('GET', keys[1]) end}")


@pytest.fixture
def relay(cluster, node):
    return cluster.relay(node)


@pytest.fixture(params=[1, 3], ids=["one-thread", "io-threads"])
def replica(cluster, node, relay, request):
    return cluster.replica(node, relay, replica_reads="fresh", replica_wait_ms=60000,
                           io_threads=request.param)


def counter(node, name):
    return int(node.info("stats")[name])


def wait_until_held(replica, count):
    wait_for(lambda: replica.info("replication")["fresh_read_waiting_clients"] == str(count),
             f"{count} clients to be held")


def send_all(replica, *commands, protocol=2):
    client = replica.connect(protocol)
    client.socket.sendall(b"".join(encode(*command) for command in commands))
    return client


def test_every_kind_of_read_waits_for_the_write(node, relay, replica):
    reads = [
        ([("GET", "k")], [b"new"]),
        ([("DBSIZE",)], [2]),
        ([("PFCOUNT", "hll")], [1]),
        ([("MULTI",), ("GET", "k"), ("EXEC",)], ["OK", "QUEUED", [b"new"]]),
        ([("WATCH", "k"), ("MULTI",), ("GET", "k"), ("EXEC",)], ["OK", "OK", "QUEUED", [b"new"]]),
        ([("EVAL", GET_SCRIPT, 1, "k")], [b"new"]),
        ([("EVAL_RO", GET_SCRIPT, 1, "k")], [b"new"]),
        ([("EVAL", "#!lua flags=no-writes,allow-stale\n" + GET_SCRIPT, 1, "k")], [b"new"]),
        ([("MULTI",), ("EVAL", GET_SCRIPT, 1, "k"), ("EXEC",)], ["OK", "QUEUED", [b"new"]]),
        ([("FCALL", "get", 1, "k")], [b"new"]),
    ]
    relay.stall()
    node.call("SET", "k", "new")
    node.call("PFADD", "hll", "a")
    node.call("FUNCTION", "LOAD", LIBRARY)
    clients = [send_all(replica, *commands) for commands, _ in reads]
    wait_until_held(replica, len(reads))
    relay.heal()
    for client, (commands, replies) in zip(clients, reads):
        assert [client.read() for _ in commands] == replies


def test_exec_sees_a_write_to_a_watched_key(node, relay, replica):
    client = replica.connect()
    client.call("WATCH", "k")
    relay.stall()
    node.call("SET", "k", "v")
    assert client.pipeline([("MULTI",), ("ECHO", "x")]) == ["OK", "QUEUED"]
    client.send("EXEC")
    wait_until_held(replica, 1)
    relay.heal()
    assert client.read() == NULL_ARRAY


def test_a_pipeline_shares_its_questions(node, relay, replica):
    node.call("SET", "k", "v")
    relay.stall()
    client = send_all(replica, *[("GET", "k")] * 5000)
    wait_for(lambda: counter(replica, "total_net_input_bytes") >= 5000 * len(encode("GET", "k")))
    relay.heal()
    assert [client.read() for _ in range(5000)] == [b"v"] * 5000
    assert counter(replica, "fresh_reads") == 5000
    assert 1 <= counter(replica, "fresh_questions_sent") == counter(node, "fresh_answers_sent") <= 2


@pytest.mark.parametrize("early_len", [0, 10], ids=["whole", "begun-earlier"])
def test_a_request_behind_a_held_one_needs_an_answer_of_its_own(node, relay, replica, early_len):
    request = encode("GET", "k")
    relay.allow(0)
    client = replica.connect()
    client.socket.sendall(encode("EXISTS", "other") + request[:early_len])
    wait_for(lambda: counter(node, "fresh_answers_sent") == 1, "the answer to be on its way")
    node.call("SET", "k", "v")
    client.socket.sendall(request[early_len:])
    while counter(replica, "fresh_reads") == 0:
        relay.allow(8)
        wait_for(lambda: relay.allowance_is_spent)
    assert client.read() == 0
    relay.heal()
    assert client.read() == b"v"


def test_without_an_answer_there_is_no_old_data(node, relay, replica):
    node.call("SET", "k", "old")
    assert replica.call("GET", "k") == b"old"
    replica.call("CONFIG", "SET", "replica-wait-ms", 50)
    relay.stall()
    replies = replica.client.pipeline(
        [("GET", "k"), ("EVAL", GET_SCRIPT, 1, "k"), ("MULTI",), ("GET", "k"), ("EXEC",)])
    assert [reply.code if isinstance(reply, Error) else reply for reply in replies] == [
        "MASTERDOWN", "MASTERDOWN", "OK", "QUEUED", "EXECABORT"]
    assert "replica-wait-ms (50)" in replies[0].text
    assert counter(replica, "fresh_reads_timed_out") == 3
    wait_for(lambda: replica.attempt("PING") != "PONG", "the health check to fail")
    relay.heal()
    wait_for(lambda: replica.attempt("GET", "k") == b"old", "reads to be served")


def test_questions_go_up_a_chain_of_bounded_replicas(cluster, node, relay):
    middle = cluster.replica(node, relay)
    last = cluster.replica(middle, replica_reads="fresh")
    relay.stall()
    node.call("SET", "k", "v")
    client = send_all(last, ("GET", "k"))
    wait_for(lambda: counter(middle, "fresh_questions_sent") == 1, "the question to be passed on")
    assert middle.call("GET", "k") is None
    relay.heal()
    assert client.read() == b"v"


@pytest.mark.parametrize("mode", [(), ("BCAST",)], ids=["keys", "broadcast"])
def test_invalidations_come_before_the_reply(node, relay, replica, mode):
    client = replica.connect(3)
    client.call("CLIENT", "TRACKING", "ON", *mode)
    client.call("EXISTS", "k")
    relay.stall()
    node.call("SET", "k", "v")
    client.send("EXISTS", "other")
    wait_until_held(replica, 1)
    relay.heal()
    assert [client.read(), client.read()] == [Push([b"invalidate", [b"k"]]), 0]


def test_a_client_that_has_closed_its_sending_side_gets_its_reply(node, relay, replica):
    relay.stall()
    node.call("SET", "k", "v")
    client = send_all(replica, ("GET", "k"))
    client.socket.shutdown(socket.SHUT_WR)
    wait_until_held(replica, 1)
    relay.heal()
    assert client.read_until_closed() == b"$1\r\nv\r\n"


@pytest.mark.parametrize("limit, closes", [
    ("client-query-buffer-limit", "client_query_buffer_limit_disconnections"),
    ("maxmemory-clients", "evicted_clients"),
])
def test_held_reads_count_towards_their_clients_limits(relay, replica, limit, closes):
    replica.call("CONFIG", "SET", limit, "1mb")
    relay.stall()
    client = send_all(replica, ("GET", "k"))
    wait_until_held(replica, 1)
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            client.socket.sendall(encode("GET", "k" * 100_000))
    wait_until_held(replica, 0)
    assert counter(replica, closes) == 1


@pytest.mark.parametrize("program", ["redis", "released"])
def test_a_primary_that_cannot_answer_is_named_as_the_cause(cluster, request, program):
    primary = cluster.node(request.getfixturevalue(program))
    primary.call("SET", "k", "v")
    first = cluster.node(replicaof=("127.0.0.1", primary.port), replica_reads="fresh")
    second = cluster.node(replicaof=("127.0.0.1", first.port), replica_reads="fresh")
    for replica in first, second:
        wait_for(lambda: replica.info("replication")["master_link_status"] == "up", "the link")
        for command in ("GET", "k"), ("PING",):
            assert "from Redis or an older lapse" in replica.attempt(*command).text
        replica.call("CONFIG", "SET", "replica-reads", "bounded")
        wait_for(lambda: replica.attempt("GET", "k") == b"v", "bounded reads")


def test_a_released_replica_follows_a_primary_that_answers_another(cluster, node, released):
    old = cluster.node(released, replicaof=("127.0.0.1", node.port))
    fresh = cluster.replica(node, replica_reads="fresh")
    for value in b"1", b"2":
        node.call("SET", "k", value)
        assert fresh.call("GET", "k") == value
        wait_for(lambda: old.attempt("GET", "k") == value, "the released replica to follow")
    assert "Lost the link" not in old.log()


def test_a_user_that_may_read_may_await(node):
    node.call("ACL", "SETUSER", "reader", "on", "nopass", "~*", "+@read")
    reader = node.connect()
    reader.call("AUTH", "reader", "any")
    assert reader.call("LAPSE.AWAIT", node.call("LAPSE.POSITION"), 1000) == "OK"
