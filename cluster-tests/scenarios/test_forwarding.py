"""replica-writes forward, on real processes."""

import threading

import pytest

from support import NULL_ARRAY, Error, encode, wait_for, wait_for_sync

FORWARD = {"replica_writes": "forward"}
INCREMENT = "return redis.call('INCR', KEYS[1])"


def count(node, field):
    return int(node.info()[field])


def wait_for_count(node, field, expected):
    wait_for(lambda: count(node, field) == expected, f"{field} to be {expected}")


def fail_over(old, new):
    old.call("FAILOVER", "TO", "127.0.0.1", new.port)
    wait_for(lambda: new.info()["role"] == "master" and
             old.info().get("master_link_status") == "up", "the failover")


def attempt_all(client, *commands):
    client.socket.sendall(b"".join(encode(*command.split()) for command in commands))
    return [client.read() for _ in commands]


def codes(replies):
    return [reply.code if isinstance(reply, Error) else reply for reply in replies]


@pytest.fixture
def pair(cluster):
    return cluster.primary_with_replicas(**FORWARD)


@pytest.fixture
def relayed(cluster):
    primary = cluster.node()
    relay = cluster.relay(primary)
    replica = cluster.replica(primary, relay, **FORWARD)
    assert replica.call("SET", "opened", "the link") == "OK"
    return primary, relay, replica


def test_a_replica_refuses_writes_by_default(cluster):
    _, replica = cluster.primary_with_replicas()
    assert replica.attempt("SET", "k", "v").code == "READONLY"


@pytest.mark.parametrize("io_threads", [1, 3])
def test_a_pipeline_keeps_its_order_down_a_chain(cluster, protocol, io_threads):
    primary, middle = cluster.primary_with_replicas(io_threads=io_threads)
    client = cluster.replica(middle, io_threads=io_threads, **FORWARD).connect(protocol)
    client.call("SELECT", 2)
    commands = ["INCR n", "INCR n", "GET n", "NOSUCH", "INCR", "INCR n"] * 200
    assert codes(attempt_all(client, *commands)) == [
        reply for n in range(0, 600, 3)
        for reply in (n + 1, n + 2, b"%d" % (n + 2), "ERR", "ERR", n + 3)]
    assert client.pipeline([("INCR", "n")] * 3000) == list(range(601, 3601))
    assert primary.client.pipeline([("SELECT", 2), ("GET", "n")])[1] == b"3600"
    assert middle.attempt("SET", "k", "v").code == "READONLY"


def test_the_reply_waits_until_the_replica_has_the_write(relayed):
    primary, _, replica = relayed
    writer = replica.connect()
    primary.call("CLIENT", "PAUSE", 60000, "WRITE")
    writer.send("SET", "k", "v")
    wait_for_count(primary, "blocked_clients", 1)
    replica.call("CLIENT", "PAUSE", 60000, "WRITE")
    replica.call("CONFIG", "SET", "replica-wait-ms", 50)
    primary.call("CLIENT", "UNPAUSE")
    assert writer.read().code == "UNCONFIRMED"
    assert (primary.call("GET", "k"), replica.call("GET", "k")) == (b"v", None)


def test_watch_sees_writes_from_anywhere(pair):
    primary, replica = pair
    transaction = "MULTI", "INCR n", "EXEC"
    assert attempt_all(replica.client, "WATCH n", *transaction)[-1] == [1]
    replica.call("WATCH", "n")
    primary.call("INCR", "n")
    assert attempt_all(replica.client, *transaction)[-1] == NULL_ARRAY
    replica.call("WATCH", "n")
    primary.call("INCR", "n")
    assert attempt_all(replica.client, "UNWATCH", *transaction)[-1] == [4]


def test_a_lost_session_aborts_the_transaction(relayed):
    primary, relay, replica = relayed
    replica.call("WATCH", "n")
    relay.drop()
    wait_for_count(primary, "forwarding_sessions", 0)
    wait_for_count(primary, "sync_partial_ok", 1)
    assert attempt_all(replica.client, "MULTI", "INCR n", "EXEC")[-1] == NULL_ARRAY


def test_a_promoted_replica_does_not_vouch_for_keys_watched_on_its_primary(relayed):
    primary, relay, replica = relayed
    watcher = replica.connect()
    watcher.call("WATCH", "n")
    replica.call("SET", "n", 5)
    # An answer that is owed keeps the link, and so the watcher's session, past the promotion.
    replica.connect().send("BLPOP", "jobs", 0)
    wait_for_count(primary, "blocked_clients", 1)
    relay.allow(0)
    replica.call("REPLICAOF", "NO", "ONE")
    assert attempt_all(watcher, "MULTI", "SET n 1", "EXEC", "GET n")[2:] == [NULL_ARRAY, b"5"]


def test_a_transaction_may_select_but_not_configure(pair):
    primary, replica = pair
    attempt_all(replica.client, "MULTI", "SELECT 3", "SET k v", "EXEC")
    assert replica.call("GET", "k") == b"v"
    replies = attempt_all(replica.client, "MULTI", "DEL k", "CONFIG SET hz 77", "EXEC", "GET k")
    assert codes(replies[3:]) == ["EXECABORT", b"v"]
    assert count(primary, "configured_hz") != 77


def test_scripts_need_loading_only_where_the_client_is(pair):
    primary, replica = pair
    digest = replica.call("SCRIPT", "LOAD", INCREMENT)
    assert replica.call("EVALSHA", digest, 1, "n") == 1
    primary.call("SCRIPT", "FLUSH")
    replica.call("SCRIPT", "FLUSH")
    assert replica.attempt("EVALSHA", digest, 1, "n").code == "NOSCRIPT"
    assert replica.call("EVAL", INCREMENT, 1, "n") == 2
    primary.call("SCRIPT", "FLUSH")
    assert replica.call("EVALSHA", digest, 1, "n") == 3


def test_a_blocked_client_holds_up_no_other_and_leaves_nothing_behind(pair):
    primary, replica = pair
    leaver, stayer = replica.connect(), replica.connect()
    for blocked, client in enumerate((leaver, stayer), 1):
        client.send("BLPOP", "jobs", 0)
        wait_for_count(primary, "blocked_clients", blocked)
    leaver.close()
    wait_for_count(primary, "blocked_clients", 1)
    assert replica.call("RPUSH", "jobs", "a") == 1
    assert stayer.read() == [b"jobs", b"a"]


def test_a_write_runs_though_its_client_leaves_during_the_wait_behind_it(pair):
    primary, replica = pair
    leaver = replica.connect()
    leaver.socket.sendall(b"INCR n\r\nBLPOP jobs 0\r\n")
    leaver.close()
    wait_for(lambda: primary.call("GET", "n") == b"1", "the write")


def test_wait_publish_and_muted_replies(pair):
    primary, replica = pair
    listener = primary.connect()
    listener.call("SUBSCRIBE", "news")
    assert attempt_all(replica.client, "SET k v", "WAIT 1 0", "PUBLISH news hi") == ["OK", 1, 1]
    assert listener.read() == [b"message", b"news", b"hi"]
    replica.client.socket.sendall(b"CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\n")
    assert replica.client.read() == 2


def test_invalidations_cannot_be_redirected_to_a_session(pair):
    primary, replica = pair
    replica.connect(3).call("INCR", "n")
    session, = (line for line in primary.call("CLIENT", "LIST").splitlines() if b"cmd=incr" in line)
    session_id = session.split()[0].removeprefix(b"id=")
    assert "does not exist" in str(primary.attempt("CLIENT", "TRACKING", "ON", "REDIRECT",
                                                   session_id))


def test_a_user_gets_no_more_than_the_primary_gives(pair):
    primary, replica = pair
    replica.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all")
    client = replica.connect()
    client.call("AUTH", "app", "secret")
    assert client.attempt("SET", "a", 1).code == "NOPERM"
    primary.call("ACL", "SETUSER", "app", "on", ">another", "~a", "+@all", "-multi")
    assert client.attempt("SET", "a", 1).code == "NOPERM"
    primary.call("ACL", "SETUSER", "app", ">secret")
    assert codes(attempt_all(client, "SET a 1", "SET b 1")) == ["OK", "NOPERM"]
    assert "ACL failure" in str(client.attempt("EVAL", "return redis.call('DEL', 'b')", 0))
    assert attempt_all(client, "MULTI", "SET a 2", "EXEC")[-1].code == "EXECABORT"
    primary.call("ACL", "DELUSER", "app")
    assert client.attempt("SET", "a", 3).code in ("NOPERM", "UNCONFIRMED")
    assert client.attempt("SET", "a", 3).code == "NOPERM"
    assert primary.call("MGET", "a", "b") == [b"1", None]


def test_the_replicas_own_password_is_not_lent_to_its_clients(pair):
    primary, replica = pair
    replica.call("CONFIG", "SET", "masterauth", "secret")
    primary.call("CONFIG", "SET", "requirepass", "secret")
    assert replica.attempt("SET", "k", "v").code == "NOPERM"
    replica.call("AUTH", "default", "secret")
    assert replica.call("SET", "k", "v") == "OK"


def test_a_command_whose_answer_is_lost_is_not_sent_again(relayed):
    primary, relay, replica = relayed
    relay.allow(0)
    writer = replica.connect()
    writer.send("INCR", "n")
    wait_for(lambda: primary.call("GET", "n"), "the write")
    relay.cut()
    assert writer.read().code == "UNCONFIRMED"
    writer.send("INCR", "n")
    wait_for_count(replica, "forwarded_commands", 3)
    relay.heal()
    assert writer.read() == 2
    assert count(replica, "forwarded_unconfirmed") == 1


def test_without_a_primary_a_command_does_not_run(relayed):
    primary, relay, replica = relayed
    relay.cut()
    wait_for(lambda: replica.info()["master_link_status"] == "down", "the link to end")
    replica.call("CONFIG", "SET", "replica-wait-ms", 20)
    assert replica.attempt("INCR", "n").code == "MASTERDOWN"
    writer = replica.connect()
    replica.call("CONFIG", "SET", "replica-wait-ms", 60000)
    writer.socket.sendall(b"INCR n\r\nINCR n\r\nGET n\r\n")
    wait_for_count(replica, "forwarded_commands", 4)
    replica.call("REPLICAOF", "NO", "ONE")
    assert [writer.read() for _ in range(3)] == [1, 2, b"2"]
    assert primary.call("GET", "n") is None


def test_a_waiting_command_counts_towards_its_clients_limit(relayed):
    _, relay, replica = relayed
    relay.cut()
    replica.call("CONFIG", "SET", "client-query-buffer-limit", "1mb")
    wait_for(lambda: replica.info()["master_link_status"] == "down", "the link to end")
    writer = replica.connect()
    writer.send("SET", "k", "v" * 700_000)
    wait_for_count(replica, "forwarded_commands", 2)
    writer.send("SET", "k", "v" * 400_000)
    wait_for_count(replica, "client_query_buffer_limit_disconnections", 1)


def test_a_long_burst_is_taken_back_from_a_client_that_does_not_read(pair):
    primary, replica = pair
    value = b"v" * 1_000_000
    primary.call("SET", "k", value)
    client = replica.connect()
    # Small replies let its bursts grow long.
    for length in (32, 256):
        attempt_all(client, *["SET n 1"] * length)
    client.socket.sendall(b"GETEX k\r\nINCR n\r\n" * 400)
    wait_for_count(primary, "forwarding_sessions", 0)
    assert int(primary.call("GET", "n")) < 400
    assert all((client.read(), client.read()) == (value, n) for n in range(2, 402))


@pytest.mark.parametrize("peer", ["redis", "released"])
def test_a_primary_that_cannot_take_commands_is_named(cluster, request, peer):
    primary = cluster.node(request.getfixturevalue(peer))
    replica = cluster.node(replicaof=("127.0.0.1", primary.port), **FORWARD)
    wait_for(lambda: replica.info()["master_link_status"] == "up", "the link")
    assert "primary cannot take forwarded commands" in str(replica.attempt("SET", "k", "v"))


@pytest.mark.parametrize("reads", ["bounded", "fresh"])
def test_planned_failovers_show_no_error_and_close_no_connection(cluster, reads):
    nodes = cluster.primary_with_replicas(2, replica_reads=reads, **FORWARD)
    blocked, listeners, writers = ([node.connect() for node in nodes] for _ in range(3))
    for client, listener in zip(blocked, listeners):
        client.send("BLPOP", "jobs", 0)
        listener.call("SUBSCRIBE", "news")
    wait_for_count(nodes[0], "blocked_clients", 3)
    stop = threading.Event()
    replies = []

    def write(client):
        while not stop.is_set():
            replies.append(attempt_all(client, "INCR n", "MULTI", "INCR n", "EXEC", "GET n"))

    threads = [threading.Thread(target=write, args=(client,)) for client in writers]
    for thread in threads:
        thread.start()
    try:
        for turn in range(6):
            old, new, other = (nodes[(turn + i) % 3] for i in range(3))
            fail_over(old, new)
            other.call("REPLICAOF", "127.0.0.1", new.port)
            wait_for_sync(new, old, other)
        assert all(thread.is_alive() for thread in threads)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not [reply for batch in replies for reply in batch if isinstance(reply, Error)]
    assert all(int(batch[4]) >= batch[3][0] for batch in replies)
    numbers = sorted(number for batch in replies for number in (batch[0], batch[3][0]))
    assert numbers == list(range(1, int(nodes[0].call("GET", "n")) + 1))
    nodes[1].call("RPUSH", "jobs", "a", "b", "c")
    assert sorted(client.read()[1] for client in blocked) == [b"a", b"b", b"c"]
    nodes[2].call("PUBLISH", "news", "hi")
    assert [listener.read()[2] for listener in listeners] == [b"hi"] * 3


def test_a_client_that_does_not_read_its_forwarded_replies_is_throttled(cluster):
    primary, replica = cluster.primary_with_replicas(**FORWARD)
    primary.call("SET", "v", b"x" * (1 << 20))
    client = replica.connect()
    client.socket.sendall(encode("GETEX", "v") * 300)
    wait_for(lambda: any(int(field[5:]) >= 60 << 20
                         for field in replica.call("CLIENT", "LIST").split()
                         if field.startswith(b"omem=")), "replies to pile up")
    assert replica.call("INCR", "other") == 1
    assert count(replica, "forwarded_commands") < 150
    assert all(len(client.read()) == 1 << 20 for _ in range(300))
