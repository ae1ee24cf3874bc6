"""Large strings go to the socket from where they are stored, if nothing is ahead of them."""

import random

import pytest

from support import encode, wait_for


@pytest.mark.parametrize("size", [2**16, 2**20, 3 * 2**20, 5 * 2**20])
def test_a_reader_who_is_behind_gets_each_value_as_it_was(cluster, size):
    node = cluster.node()
    old, new = (random.Random(seed).randbytes(size) for seed in (1, 2))
    node.call("SET", "large", old)
    reader = node.connect()
    for _ in range(6):
        reader.send("GET", "large")
    reader.send("INCR", "done")
    wait_for(lambda: node.call("EXISTS", "done"))
    node.call("SET", "large", new)
    reader.send("GET", "large")
    assert [reader.read() for _ in range(8)] == [old] * 6 + [1, new]


def test_a_large_value_keeps_its_place_among_other_replies(cluster):
    node = cluster.node()
    value = b"-" * 2**17
    node.call("SET", "large", value)
    client = node.connect()
    get = "GET", "large"
    assert client.pipeline([get, ("PING",), get]) == [value, "PONG", value]
    assert client.pipeline([("MULTI",), get, ("EXEC",)])[-1] == [value]
    assert client.call("EVAL", "return #redis.call('GET', KEYS[1])", 1, "large") == len(value)
    client.send("CLIENT", "REPLY", "SKIP")
    client.send(*get)
    assert client.call("PING") == "PONG"


@pytest.mark.parametrize("last", [("INCR", "done"), ("GET", "large")])
def test_a_pipeline_of_large_replies_runs_though_nobody_reads(cluster, last):
    node = cluster.node()
    value = b"-" * 2**20
    node.call("SET", "large", value)
    reader = node.connect()
    reader.socket.sendall(encode("GET", "large") * 40 + encode(*last))
    wait_for(lambda: int(node.info("stats")["keyspace_hits"]) == 40 + (last[0] == "GET"))
    reader.send("SET", "later", 1)
    wait_for(lambda: node.call("EXISTS", "later"))
    assert [reader.read() for _ in range(42)] == [value] * 40 + [
        value if last[0] == "GET" else 1, "OK"]


def test_a_long_gap_in_a_string_reads_as_zeroes(node):
    gap = 5 << 20
    # The block that this leaves behind is used again.
    node.client.pipeline([("SET", "old", b"x" * (gap + 2)), ("DEL", "old"), ("SET", "key", "a"),
                          ("SETRANGE", "key", gap + 1, "z")])
    assert node.call("GET", "key") == b"a" + bytes(gap) + b"z"


def test_strings_that_grow_in_turns_keep_their_bytes(node):
    pieces = [bytes([number]) * 50_000 for number in range(100)]
    for number, piece in enumerate(pieces):
        node.call("APPEND", "kept", piece)
        node.call("APPEND" if number % 20 else "SET", "replaced", piece)
    assert node.call("MGET", "kept", "replaced") == [b"".join(pieces), b"".join(pieces[80:])]
