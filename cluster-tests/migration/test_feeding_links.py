"""The link of a replica that sends PSYNC: its bytes, its limits, and bad input on it."""

import os
import random
import re
import select
import socket
from pathlib import Path

import pytest

from support import Connection, Error, encode, free_port, wait_for

from .contents import write_all
from .feeding import Consumer, field, sync_counts, wait_until_online

MEGABYTE = 1 << 20


def online(node):
    consumer = Consumer(node)
    consumer.acknowledge()
    wait_until_online(node)
    return consumer


def wait_for_count(node, count):
    wait_for(lambda: field(node, "connected_slaves") == str(count), f"{count} replicas")


def fill(node, megabytes):
    """With what does not compress."""
    draw = random.Random(1)
    write_all(node, (("SET", number, draw.randbytes(MEGABYTE // 8))
                     for number in range(8 * megabytes)))


def never_reading(node, *commands):
    end = socket.socket()
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    end.connect(("127.0.0.1", node.port))
    end.sendall(b"".join(encode(*command) for command in commands))
    return Connection(end)


def open_rdb_files(node):
    def target(descriptor):
        try:
            return os.readlink(descriptor)
        except FileNotFoundError:
            return ""
    return [path for path in map(target, Path(f"/proc/{node.pid}/fd").iterdir())
            if path.startswith(str(node.directory)) and "rdb" in Path(path).name]


def test_only_what_must_be_atomic_is_a_transaction(node):
    consumer = Consumer(node)
    write_all(node, [("SET", "a", 1), ("INCR", "a"), ("MULTI",), ("SADD", "s", 1), ("SELECT", 2),
                     ("SET", "b", 1), ("EXEC",),
                     ("EVAL", "redis.call('DEL', 'b') redis.call('RPUSH', 'b', 7)", 0)])
    assert consumer.read(12) == ["SELECT 0", "SET a 1", "SET a 2", "MULTI", "SADD s 1", "SELECT 2",
                                 "SET b 1", "EXEC", "MULTI", "UNLINK b", "RPUSH b 7", "EXEC"]


def test_a_change_reaches_the_link_before_its_client_is_answered(node):
    consumer = online(node)
    node.call("SET", "large", bytes(100_000))
    consumer.read(2)
    for number in range(50):
        node.client.socket.sendall(encode("SET", "k", number) + encode("GET", "large"))
        assert node.client.read() == "OK"
        assert consumer.link.socket.recv(100, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        assert consumer.read(1) == [f"SET k {number}"]
        node.client.read()


def test_waits_end_with_the_acknowledgement_that_covers_the_write(node):
    consumer = online(node)
    node.call("SET", "a", 1)
    consumer.read(2)
    node.call("SET", "b", 1)
    consumer.acknowledge()
    assert node.call("WAIT", 1, 50) == 0
    earlier = consumer.offset
    consumer.read(1)
    consumer.acknowledge("FACK", earlier)
    assert node.call("WAIT", 1, 0) == 1
    assert node.call("WAITAOF", 0, 1, 50) == [0, 0]
    consumer.acknowledge("FACK", consumer.offset)
    assert node.call("WAITAOF", 0, 1, 0) == [0, 1]
    node.call("DEL", "absent")
    assert node.call("WAIT", 1, 0) == 1


def test_one_that_lags_by_many_turns_is_not_credited_with_too_much(node):
    consumer = online(node)
    early, middle = node.connect(), node.connect()
    for number in range(6000):
        {10: early, 1000: middle}.get(number, node.client).call("SET", "k", number)
    assert consumer.read(1001)[-1] == "SET k 999"
    consumer.acknowledge()
    assert early.call("WAIT", 1, 0) == 1
    assert middle.call("WAIT", 1, 20) == 0
    consumer.read(5000)
    consumer.acknowledge()
    assert node.call("WAIT", 1, 0) == 1


def test_a_held_reply_goes_out_with_the_acknowledgement(cluster):
    node = cluster.node(sync_replicas=1, sync_timeout_ms=60_000)
    consumer = online(node)
    writer = node.connect()
    writer.send("SET", "k", "v")
    consumer.read(2)
    assert consumer.next_words() == "REPLCONF GETACK *"
    assert not select.select([writer.socket], [], [], 0)[0]
    consumer.acknowledge()
    assert writer.read() == "OK"


def test_a_shutdown_waits_for_the_acknowledgement(cluster):
    node = cluster.node(shutdown_timeout=600)
    consumer = online(node)
    node.call("SET", "k", "v")
    consumer.read(2)
    node.connect().send("SHUTDOWN")
    assert consumer.next_words() == "REPLCONF GETACK *"
    assert node.call("PING") == "PONG"
    consumer.acknowledge()
    assert node.wait_for_exit() == 0


def test_a_partial_resync_needs_this_stream_and_a_place_in_the_backlog(cluster):
    node = cluster.node(repl_backlog_size="64kb")
    first = online(node)
    node.call("SET", "a", 1)
    first.read(2)
    first.close()
    wait_for_count(node, 0)
    node.call("SET", "b", 1)
    second = Consumer(node, (first.id, first.offset))
    assert (second.verdict, second.read(1)) == ("+CONTINUE", ["SET b 1"])
    for position in ("0" * 40, first.offset), (first.id, 1 << 60), (first.id, -5), ("x", 0):
        other = Consumer(node, position)
        assert other.verdict == "+FULLRESYNC"
        other.acknowledge()
        other.close()
    node.call("SET", "c", "c" * 200_000)
    second.read(2)
    assert Consumer(node, (first.id, first.offset)).verdict == "+FULLRESYNC"


@pytest.mark.parametrize("directive", [{"repl_backlog_ttl": 1}, {"repl_backlog_size": "64kb"}],
                         ids=["after_a_time", "beyond_the_backlog"])
def test_translation_ends_when_nobody_can_come_back(cluster, directive):
    node = cluster.node(**directive)
    assert field(node, "redis_replid") is None
    online(node).close()
    wait_for_count(node, 0)
    node.call("SET", "k", bytes(200_000))
    wait_for(lambda: field(node, "redis_replid") is None)


def test_an_idle_link_is_pinged_and_a_silent_one_dropped(cluster):
    node = cluster.node(repl_timeout=2, repl_ping_replica_period=1)
    consumer = online(node)
    while consumer.next_words() != "PING":
        continue
    wait_for_count(node, 0)
    assert "nothing was heard within repl-timeout" in node.log()


@pytest.mark.parametrize("command", [
    ("PSYNC", "?", "x"), ("PSYNC", "?", "9" * 30), ("PSYNC", "?", -1, "FAILOVER"), ("PSYNC", "?"),
    ("REPLCONF", "capa"), ("REPLCONF", "listening-port", 65536), ("REPLCONF", "rdb-only", 2),
    ("REPLCONF", "ip-address", "a,b\r\nrole:master"), ("REPLCONF", "ip-address", "a" * 1000),
    ("REPLCONF", "version", "x"), ("REPLCONF", "rdb-filter-only", "keys"), ("REPLCONF", "x", "y"),
], ids=lambda command: " ".join(map(str, command))[:30])
def test_a_malformed_request_gets_an_error_and_no_link(node, command):
    assert isinstance(node.attempt(*command), Error)
    assert field(node, "connected_slaves") == "0"


@pytest.mark.parametrize("garbage, cause", [
    (encode("REPLCONF", "ACK", "x"), "a malformed acknowledgement"),
    (encode("REPLCONF", "ACK"), "a malformed acknowledgement"),
    (encode("REPLCONF", "ACK", 1 << 60), "acknowledged more than it was sent"),
    (encode("REPLCONF", "ACK", 0, "FACK", 1 << 60), "acknowledged more than it was sent"),
    (encode("FLUSHALL"), "no place on a replica's link"),
    (b"*1\r\n$999999999\r\n", "malformed or too long"),
    (b"x" * 5000, "malformed or too long"),
], ids=range(7))
def test_garbage_ends_only_its_own_link(node, garbage, cause):
    good = online(node)
    node.call("SET", "k", "v")
    bad = Consumer(node)
    bad.link.socket.sendall(garbage)
    bad.link.read_until_closed()
    assert cause in node.log()
    node.call("APPEND", "k", "w")
    assert good.read(4)[3] == "SETRANGE k 1 w"


def test_a_valkey_that_could_not_load_the_data_is_sent_none(node):
    node.call("HSETEX", "h", "EX", 1000, "FIELDS", 1, "a", 1)
    link = node.connect()
    link.call("REPLCONF", "version", "8.1.0")
    link.send("PSYNC", "?", -1)
    assert b"REDIS" not in link.read_until_closed()
    assert "need Redis 7.4 or Valkey 9" in node.log()


def test_full_syncs_that_keep_failing_come_ever_later_until_one_works(node):
    def pauses():
        return re.findall(r"the next waits (\d+) s", node.log())

    def fail():
        Consumer(node).close()
        wait_for_count(node, 0)

    for _ in range(3):
        fail()
    wait_for(lambda: pauses() == ["1", "2"])
    held = node.connect()
    held.call("REPLCONF", "listening-port", 1)
    held.send("PSYNC", "?", -1)
    assert held.socket.recv(1) == b"\n", "a sign of life, and no file yet"
    held.close()
    online(node).close()
    wait_for_count(node, 0)
    fail()
    fail()
    wait_for(lambda: pauses()[2:] == ["1"])


def test_a_node_that_lacks_its_primary_serves_nobody(cluster):
    node = cluster.node(replicaof=("127.0.0.1", free_port()))
    assert node.attempt("PSYNC", "?", -1).code in ("NOMASTERLINK", "LOADING")


@pytest.mark.parametrize("megabytes", [0, 16], ids=["in_the_stream", "in_the_copy"])
def test_one_that_never_reads_is_dropped_at_the_limit_even_inside_a_script(cluster, megabytes):
    node = cluster.node(client_output_buffer_limit=("replica", "2mb", 0, 0))
    fill(node, megabytes)
    with never_reading(node, ("PSYNC", "?", -1)) as link:
        link.socket.recv(1, socket.MSG_PEEK)
        wait_for(lambda: field(node, "redis_replid"))
        node.call("EVAL", "for i = 1, 1000 do redis.call('SET', 'k', ARGV[1]) end", 0,
                  bytes(100_000))
        wait_for_count(node, 0)
    assert node.info("stats")["sync_slow_replicas_dropped"] == "1"
    assert int(node.log().split(" bytes behind")[0].split()[-1]) < 3 * MEGABYTE
    wait_for(lambda: not open_rdb_files(node), "the file to be let go")


def test_one_that_takes_no_copy_is_dropped_though_it_keeps_talking(cluster):
    def talk_and_count():
        link.socket.sendall(b"\n")
        return "took nothing within repl-timeout" in node.log()

    node = cluster.node(repl_timeout=1)
    fill(node, 16)
    with never_reading(node, ("PSYNC", "?", -1)) as link:
        try:
            wait_for(talk_and_count)
        except ConnectionError:
            assert "took nothing within repl-timeout" in node.log()


def test_many_that_never_read_hold_two_files_and_keep_nobody_out(node):
    fill(node, 8)
    links = []
    for number in range(40):
        backup = [("REPLCONF", "rdb-only", 1)] * (number % 2)
        links.append(never_reading(node, *backup, ("SYNC",)))
        wait_for(lambda: sync_counts(node)[0] == number + 1)
        if number < 3:
            wait_for(lambda: node.info("persistence")["rdb_bgsave_in_progress"] == "0")
        assert len(open_rdb_files(node)) <= 2
    assert int(node.info("memory")["mem_clients_slaves"]) < 10 * MEGABYTE
    assert len(Consumer(node).rdb) > 8 * MEGABYTE
    for link in links:
        link.close()
    wait_for(lambda: not open_rdb_files(node), "the files to be let go")


def test_their_number_is_limited(node):
    links = [never_reading(node, ("SYNC",)) for _ in range(256)]
    wait_for_count(node, len(links))
    assert "Too many" in node.attempt("SYNC").text
    for link in links:
        link.close()
